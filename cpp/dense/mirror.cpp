#include "dense/design.hpp"
#include "simd/vec.hpp"

namespace specinit {

template <class Real>
void mirror_triangle(Index n, int parts, const double* total, double scale, Real* out) {
  // Squares small enough that both a square and its mirror image stay in cache.
  constexpr Index side = 32;
  const Index bands = ceil_div(n, side);
  const double work = tuning::mirrored_real * n * n * parts;
  with_constant<2>(parts, [&](auto step) {
    share_tasks(threads_for(work), bands, work / bands, [&](Index band, int) {
      const Index top = (bands - 1 - band) * side, bottom = std::min(n, top + side);
      for (Index left = 0; left <= top; left += side) {
        for (Index i = top; i < bottom; ++i)
          for (Index j = left * step; j < std::min(i + 1, left + side) * step; ++j)
            out[i * n * step + j] = Real(scale * total[i * n * step + j]);
        for (Index j = left; j < std::min(bottom, left + side); ++j)
          for (Index i = std::max(top, j + 1); i < bottom; ++i) {
            out[(j * n + i) * step] = out[(i * n + j) * step];
            if (step == 2) out[(j * n + i) * step + 1] = -out[(i * n + j) * step + 1];
          }
      }
      if (step == 2)
        for (Index i = top; i < bottom; ++i) out[(i * n + i) * step + 1] = 0;
    });
  });
}

template void mirror_triangle(Index, int, const double*, double, float*);
template void mirror_triangle(Index, int, const double*, double, double*);

}  // namespace specinit
