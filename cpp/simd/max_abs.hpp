#pragma once

#include "base/runtime.hpp"

namespace specinit {

// The largest magnitude, or NaN if there is one.
template <class Real>
double max_abs(const Real* values, Index count);

}  // namespace specinit
