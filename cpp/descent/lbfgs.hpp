// Limited-memory BFGS with backtracking (Nocedal and Wright, "Numerical Optimization", chapter 7).
//
// A step is x - t H g. The two-loop recursion builds H from the last few pairs (s, y) of a step and
// its change in gradient, starting from (s . y / y . y) diag(curvature)^-1. From 1, t is cut until
// f(x - t H g) <= f(x) - 1e-4 t g . H g. The caller evaluates: read trial(), then tell() the
// result.
#pragma once

#include <vector>

#include "base/runtime.hpp"

namespace specinit {

class LBFGS {
 public:
  // `curvature` is a guess at the Hessian's diagonal, of which only the shape matters after the
  // first step. With no memory this is gradient descent, whose step only ever shrinks.
  LBFGS(Index size, int memory, const double* start, const double* curvature);

  const double* point() const { return point_.data(); }
  const double* trial() const { return trial_.data(); }

  // Takes the objective and its gradient at the trial point. True if it became the new point.
  bool tell(double value, const double* gradient);

  // The objective is about to change: evaluate at the point again, but keep the curvature pairs.
  void rebase();

  const Index size;

 private:
  void take_gradient(const double* gradient);
  void choose_direction();
  void place_trial();

  // The pairs only shape the direction, so single precision is enough once they are scaled.
  struct Pair {
    Buffer<float> step, change;
    double inverse_product;
  };

  int memory_;
  Buffer<double> point_, trial_;
  Buffer<float> gradient_, units_, direction_;
  std::vector<Pair> pairs_;
  double unit_ = 1, value_ = 0, slope_ = 0, length_ = 1, gamma_ = 1, gain_ = 1, square_ = 1;
  bool evaluated_ = false;
};

}  // namespace specinit
