// Box-Muller on Philox. Eight counters make a cache line of first coordinates and then a line of
// second ones, whatever the vector width, so every instruction set yields the same stream.
#include "random/normal.hpp"

#include "random/philox.hpp"
#include "simd/math.hpp"

namespace specinit {
namespace {

constexpr int batch_vectors = 8;
constexpr int vectors_per_line = cache_line / vector_bytes;
constexpr int batch_counters = batch_vectors * lanes<std::uint64_t>;
template <class Real>
constexpr Index batch_samples = 2 * batch_vectors * lanes<Real>;
static_assert(batch_vectors % vectors_per_line == 0);

template <class Real, class Word = Vec<Bits<Real>>>
SPECINIT_INLINE Vec<Real> radius_from(Word bits) {
  return square_root(minus_two_log<8 * sizeof(Real)>(to_floating<Real>(bits | 1)));
}

// The top bit gives a sign and the next one swaps the axes, which places an angle of at most an
// eighth of a turn on any of the four half-axes.
template <class Real, class Word = Vec<Bits<Real>>>
SPECINIT_INLINE void point_on_circle(Vec<Real> radius, Word bits, Vec<Real>& x, Vec<Real>& y) {
  constexpr Bits<Real> top = Bits<Real>(1) << (8 * sizeof(Real) - 1);
  const Word one = (Word)(Vec<Real>{} + 1);
  const Word mantissa = bits & ((Bits<Real>(1) << mantissa_bits<Real>)-1);
  // Half a step centres the grid of angles, so that no sine is exactly zero.
  const Vec<Real> t =
      ((Vec<Real>)(mantissa | one) - Real(1.5)) + std::numeric_limits<Real>::epsilon() / 2;
  Vec<Real> sine, cosine;
  sine_cosine(t, sine, cosine);
  radius = (Vec<Real>)((Word)radius ^ (bits & top));
  const auto swap = (Vec<std::make_signed_t<Bits<Real>>>)(bits + bits) < 0;
  x = radius * (swap ? sine : cosine);
  y = radius * (swap ? cosine : sine);
}

// Bits are drawn a chunk ahead of their use, so that neither loop runs out of registers.
template <class Real>
[[gnu::noinline]] void draw_batches(const Philox& philox, std::uint64_t first, Index batches,
                                    Real scale, Real* out) {
  using Word = Vec<Bits<Real>>;
  constexpr Index line = cache_line / sizeof(Real), chunk = vector_registers == 32 ? 1 : 4;
  Philox::Words low[chunk * batch_vectors], high[chunk * batch_vectors];
  for (Index done = 0; done < batches; done += chunk) {
    const Index vectors = std::min(chunk, batches - done) * batch_vectors;
    for (Index v = 0; v < vectors; v += batch_vectors)
      philox.generate<batch_vectors>((first + done) * batch_counters + v * lanes<std::uint64_t>,
                                     low + v, high + v);
    for (Index v = 0; v < vectors; v += batch_vectors) {
      Vec<Real> radius[batch_vectors];
      SPECINIT_UNROLL
      for (int k = 0; k < batch_vectors; ++k)
        radius[k] = scale * radius_from<Real>((Word)low[v + k]);
      SPECINIT_UNROLL
      for (int k = 0; k < batch_vectors; ++k) {
        Vec<Real> x, y;
        point_on_circle<Real>(radius[k], (Word)high[v + k], x, y);
        Real* to = out + k / vectors_per_line * 2 * line + k % vectors_per_line * lanes<Real>;
        store(to, x);
        store(to + line, y);
      }
      out += batch_samples<Real>;
    }
  }
}

}  // namespace

std::array<std::uint64_t, 2> random_bits(Stream stream, std::uint64_t counter) {
  return Philox(stream).at(counter);
}

template <class Real>
void draw_normal(Stream stream, std::uint64_t first, Index count, Real scale, Real* out) {
  constexpr Index size = batch_samples<Real>;
  const Philox philox(stream);
  while (count > 0) {
    const Index skip = first % size;
    Index written = count / size * size;
    if (skip == 0 && written > 0) {
      draw_batches(philox, first / size, count / size, scale, out);
    } else {
      alignas(cache_line) Real batch[size];
      draw_batches(philox, first / size, 1, scale, batch);
      written = std::min(count, size - skip);
      std::copy_n(batch + skip, written, out);
    }
    first += written, out += written, count -= written;
  }
}

template <class Real>
void fill_normal(Stream stream, std::uint64_t first, Index count, Real scale, Real* out) {
  constexpr double work_per_sample = tuning::normal_byte * slowdown * sizeof(Real);
  const int workers = threads_for(count * work_per_sample);
  // Long tasks keep two threads from faulting in the same huge page.
  const Index task_size = batch_samples<Real> *
                          std::clamp<Index>(count / (8 * workers * batch_samples<Real>), 64, 8192);
  share_tasks(workers, ceil_div(count, task_size), task_size * work_per_sample,
              [&](Index task, int) {
                const Index at = task * task_size;
                draw_normal(stream, first + at, std::min(task_size, count - at), scale, out + at);
              });
}

template void draw_normal(Stream, std::uint64_t, Index, float, float*);
template void draw_normal(Stream, std::uint64_t, Index, double, double*);
template void fill_normal(Stream, std::uint64_t, Index, float, float*);
template void fill_normal(Stream, std::uint64_t, Index, double, double*);

}  // namespace specinit
