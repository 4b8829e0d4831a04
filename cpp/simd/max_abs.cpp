#include "simd/max_abs.hpp"

#include "simd/vec.hpp"

namespace specinit {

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
