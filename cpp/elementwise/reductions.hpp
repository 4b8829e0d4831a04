// Numbers that sum up whole arrays, each found in one pass.
#pragma once

#include <complex>

#include "base/runtime.hpp"

namespace specinit {

// The largest magnitude, or NaN if there is one.
template <class Real>
double max_abs(const Real* values, Index count);

// Two arrays of `length` reals, which pair up into complex numbers if `parts` is 2. Sums over them
// are kept in double precision.
template <class Real>
struct ArrayPair {
  const Real *a, *b;
  Index length;
  int parts;
};

struct InnerProducts {
  double aa, bb;
  std::complex<double> ab;  // a^H b
};

template <class Real>
InnerProducts inner_products(const ArrayPair<Real>& pair);

// |factor a - b|^2, without the cancellation that expanding the square would suffer.
template <class Real>
double squared_misfit(const ArrayPair<Real>& pair, std::complex<double> factor);

}  // namespace specinit
