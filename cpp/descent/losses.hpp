// The per-measurement steps of phase retrieval, as maps inside a sweep: fast paths for the NumPy in
// recovery/likelihoods.py and recovery/vamp.py. A row's projections u may be real or complex, and
// one or several; all that counts is their intensity s = |u|^2.
#pragma once

#include <array>

#include "base/design.hpp"

namespace specinit {

// A map over runs of consecutive rows, which lets its arithmetic be vectorised.
class RunMap : public RowMap {
 public:
  RowSums apply(const Index* rows, int count, double* values, int width) const final;

  // The same for an array of rows first, first + 1, ...
  template <class Real>
  RowSums apply_to_array(Index first, Index count, Real* values, int width) const;

 protected:
  static constexpr int longest_run = 128;
  virtual RowSums apply_run(Index first, int count, double* values, int width) const = 0;
};

// Multiplies each row by its weight.
class Weighting : public RunMap {
 public:
  explicit Weighting(const double* weights) : weights_(weights) {}

 private:
  RowSums apply_run(Index first, int count, double* values, int width) const override;
  const double* weights_;
};

// Sums a loss and the misfit sum (s - y)^2, and leaves the loss's gradient with respect to u.
//   amplitude: (w / 2) (sqrt(s + f) - sqrt(y + f))^2, where f = smoothing y + offset; what is
//              negative under a root counts as zero
//   intensity: (w / 4) (s - y)^2
// Rows of zero weight are left out of the misfit.
struct LossTerms {
  bool amplitude;
  double smoothing, offset;
  double ceiling;  // a y at or above it is only a lower bound
  const double* targets;
  const double* weights;  // null for all ones
  const double* origin;   // added to u; null for none
};

class Loss : public RunMap {
 public:
  explicit Loss(LossTerms terms) : terms_(terms) {}

 private:
  RowSums apply_run(Index first, int count, double* values, int width) const override;
  LossTerms terms_;
};

// The measurement step of vector approximate message passing, in rows scaled by `scales`.
// It updates the prior mean p = mix[0] u + mix[1] posterior + mix[2] p, and leaves the posterior
// mean of z ~ N(p, variance) given |z| = b. It sums the posterior variance and (|u| - b)^2.
// A negative b says nothing, so there the posterior is the prior.
struct ChannelTerms {
  std::array<double, 3> mix;
  double variance;
  const double *amplitudes, *scales;
  double *prior, *posterior;
};

class Channel : public RunMap {
 public:
  explicit Channel(ChannelTerms terms) : terms_(terms) {}

 private:
  RowSums apply_run(Index first, int count, double* values, int width) const override;
  ChannelTerms terms_;
};

}  // namespace specinit
