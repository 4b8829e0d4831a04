// The algebraically largest eigenpairs of a Hermitian operator.
#pragma once

#include <functional>
#include <stdexcept>
#include <vector>

#include "random/normal.hpp"

namespace specinit {

struct HermitianMap {
  Index dimension;
  int parts;
  double work;  // of one application, in rough nanoseconds
  int threads;  // that the solver may use between applications
  // Vectors lie one after another, with real and imaginary parts interleaved.
  std::function<void(const double* vectors, int block, double* out)> apply;
};

struct EigenRequest {
  int count, block;
  double tolerance;  // on |D v - lambda v| / |lambda|
  double rounding;   // residuals below this times |D| also count as converged
  double tie;        // a top gap below this times |lambda| is a tie; zero if ties do not matter
  Index max_passes;
  Stream stream;
  std::vector<double> start;  // up to `block` vectors; the rest are random
};

struct EigenResult {
  // One pair more than was asked for, if there is one. It need not have converged.
  std::vector<double> values, vectors, residuals;
  double norm = 0;  // a lower bound on |D|
  Index passes = 0;
  bool accurate = false;   // the wanted residuals are within their allowance
  bool converged = false;  // and the question of a tie is settled
  bool stalled = false;    // the residuals are rounding error, which passes cannot lower
};

struct NotFinite : std::runtime_error {
  NotFinite() : std::runtime_error("A product is not finite.") {}
};

// Block Lanczos with full orthogonalisation and thick restarts.
EigenResult lanczos(const HermitianMap& op, const EigenRequest& request);

// Block power iteration with Chebyshev acceleration and Rayleigh-Ritz.
EigenResult block_power(const HermitianMap& op, const EigenRequest& request);

}  // namespace specinit
