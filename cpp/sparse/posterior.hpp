// One side of variational alternating least squares: a Gaussian posterior for each row's factor.
// recovery/completion/variational.py has the model.
#pragma once

#include "sparse/entries.hpp"

namespace specinit {

class Posterior {
 public:
  Posterior(Index count, int most_rank);

  // Solves each row's ridge regression on the other side, whose moments have been set:
  //   precision_i = prior + sum_j E[v_j v_j^T],  mean_i = precision_i^-1 (shift + sum_j y_ij v_j).
  // Writes the means, and the rank x rank sum of the inverse precisions.
  void solve(const Csr& entries, const Posterior& other, const double* prior, const double* shift,
             double* means, double* inverse_sum);

  // Makes E[v v^T] = mean mean^T + spread^T precision^-1 spread ready for the other side to gather.
  // `means` and `spread` have `rank` columns, which may differ from that of the last solve. A null
  // `spread` leaves the second term out.
  void set_moments(const double* means, const double* spread, int rank);

  const Index count;
  const int most_rank;
  int solved_rank() const { return solved_rank_; }
  int moments_rank() const { return moments_rank_; }

 private:
  int solved_rank_ = 0, moments_rank_ = 0;
  // Packed lower triangles. The inverses of neighbouring rows are interleaved, one in each SIMD
  // lane; each row's moments are followed by its mean.
  Buffer<double> inverses_, moments_;
};

}  // namespace specinit
