#pragma once

#include "random/normal.hpp"

namespace specinit {

// out[i] is 1 with probability chances[i], and otherwise 0. With NumPy's uniform numbers in its
// place, measuring a Logistic model takes about twice as long.
void draw_bernoulli(Stream stream, Index count, const double* chances, double* out);

}  // namespace specinit
