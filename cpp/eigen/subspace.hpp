// A subspace V together with its products W = D V: the state of both solvers. Keeping W gives the
// true residual of any Ritz vector without a further pass over the data.
#pragma once

#include "eigen/basis.hpp"
#include "eigen/solvers.hpp"

namespace specinit {

class Subspace {
 public:
  Subspace(const HermitianMap& op, const EigenRequest& request);

  // One pass: W = D V for a block of vectors. D is scaled so that its units do not matter.
  void multiply(int first, int count);

  // Makes a block orthonormal, given that it is orthogonal to the vectors before it and has these
  // lengths. Random directions stand in for dependent vectors.
  void normalise(int first, int count, const double* lengths);
  void orthonormalise(int count);

  // A lower bound on |D|, in the units of W.
  double norm() const { return norm_; }

  // The largest residual that counts as converged for this Ritz value.
  double allowance(double value) const;

  // The leading Ritz pairs, with their true residuals.
  EigenResult result(const RitzPairs& ritz);

  bool out_of_passes() const { return passes >= request_.max_passes; }

  Basis<double> vectors, products;
  const int block;
  Index passes = 0;

 private:
  void randomise(int i);
  // Whether the second Ritz value, with this residual, might yet rise to tie with the first.
  bool may_tie(double first, double second, double residual) const;

  const HermitianMap& op_;
  const EigenRequest& request_;
  Buffer<double> in_, out_;
  double gain_ = 0, norm_ = 0;
  std::uint64_t drawn_ = 0;
};

// Rows first_row, first_row + 1, ... of the leading columns.
Small corner(const Small& matrix, int first_row, int columns);

}  // namespace specinit
