// The built-in preprocessing functions T.
#pragma once

#include "base/runtime.hpp"

namespace specinit {

struct Weighing {
  Index count;
  const double* y;
  double* weights;
};

void weigh_below(const Weighing& job, double threshold);
void mark_above(const Weighing& job, double threshold);
void clip(const Weighing& job, double threshold);

// (v - zero) / (v + pole), with v = max(y, 0).
void saturate(const Weighing& job, double zero, double pole);

}  // namespace specinit
