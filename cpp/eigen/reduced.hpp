// One trial of the spectral method under a Gaussian design, exact in distribution, without the
// matrix. Lanczos runs from the signal's direction and reveals A only along the vectors it asks
// for (a one-sided form of Lu's Householder Dice). docs/simulation.md has the recursion.
#pragma once

#include <vector>

#include "random/normal.hpp"

namespace specinit {

struct TrialRequest {
  Index dimension, kept;  // n, and the number of rows of nonzero weight
  int parts, count;       // count: how many of the top eigenvalues must converge
  const double* projections;
  const double* weights;
  bool single;  // whether single precision is enough for these weights
  Stream stream;
  double most_bytes;
};

struct TrialResult {
  double alignment;
  std::vector<double> values;  // of the sum of z a a^H, not yet divided by m
};

TrialResult reduced_trial(const TrialRequest& request);

}  // namespace specinit
