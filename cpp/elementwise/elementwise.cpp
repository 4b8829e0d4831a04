#include "elementwise/elementwise.hpp"

#include "simd/vec.hpp"

namespace specinit {
namespace {

template <class Function>
void weigh(const double* y, Index count, double* weights, Function T) {
  in_ranges(threads_for(tuning::weight * count), count, [&](int, Index first, Index last) {
    const Function local = T;  // which no store can then alias
    for (Index i = first; i < last; ++i) weights[i] = local(y[i]);
  });
}

}  // namespace

void truncate(const double* y, Index count, double* weights, double threshold) {
  weigh(y, count, weights, [=](double v) { return v >= threshold ? 0 : v; });
}

void linear_fraction(const double* y, Index count, double* weights, double zero, double pole) {
  weigh(y, count, weights, [=](double v) { return 1 - (zero - pole) / ((v < 0 ? 0 : v) - pole); });
}

template <class Real>
double max_abs(const Real* values, Index count) {
  // Without their signs, floats order as their bits do, and NaN lies above infinity.
  using Signed = std::make_signed_t<Bits<Real>>;
  Signed top = 0;
  for (Index i = 0; i < count; ++i) {
    Signed bits;
    std::memcpy(&bits, values + i, sizeof bits);
    top = std::max<Signed>(top, bits & (~Bits<Real>(0) >> 1));
  }
  Real largest;
  std::memcpy(&largest, &top, sizeof largest);
  return largest;
}

template double max_abs(const float*, Index);
template double max_abs(const double*, Index);

}  // namespace specinit
