// The few one-line functions whose NumPy forms slow a real call by more than a tenth: max_abs in an
// accumulator's small updates, and two T in data_matrix on 600000 x 31 float32.
#pragma once

#include "base/runtime.hpp"

namespace specinit {

// The largest magnitude, or NaN if there is one.
template <class Real>
double max_abs(const Real* values, Index count);

// y where y < threshold, and 0 elsewhere. NaN stays NaN.
void truncate(const double* y, Index count, double* weights, double threshold);

// (v - zero) / (v - pole), with v = max(y, 0). NaN stays NaN.
void linear_fraction(const double* y, Index count, double* weights, double zero, double pole);

}  // namespace specinit
