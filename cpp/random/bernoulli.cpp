#include "random/bernoulli.hpp"

#include "random/philox.hpp"
#include "simd/math.hpp"

namespace specinit {

void draw_bernoulli(Stream stream, Index count, const double* chances, double* out) {
  constexpr int vectors = 4, batch = vectors * lanes<double>;
  const Philox philox(stream);
  in_ranges(threads_for(tuning::bernoulli_draw * count), count, [&](int, Index first, Index last) {
    for (; first < last; first += batch) {
      Philox::Words bits[vectors], unused[vectors];
      philox.generate<vectors>(first, bits, unused);
      double uniform[batch];
      for (int v = 0; v < vectors; ++v)
        store(uniform + v * lanes<double>, small_integers<double>(bits[v] >> 12) * 0x1p-52);
      for (Index i = 0; i < std::min<Index>(batch, last - first); ++i)
        out[first + i] = uniform[i] < chances[first + i];
    }
  });
}

}  // namespace specinit
