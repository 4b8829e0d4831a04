// The observed entries of a matrix, in compressed sparse rows, and the loops of completion.
// The columns are handled as the rows of the transpose.
#pragma once

#include <cstdint>
#include <vector>

#include "base/runtime.hpp"

namespace specinit {

// A stable counting sort: `order` lists the positions of key 0, then those of key 1, and so on.
void group_by_key(const std::int64_t* keys, Index count, Index groups, std::int64_t* indptr,
                  std::int64_t* order);

// Row i has the entries from indptr[i] up to indptr[i + 1].
struct Csr {
  Index count;
  const std::int64_t* indptr;
  const std::int32_t* indices;
  const double* values;

  // Calls body(first, last, worker) on runs of about equal work, in multiples of `unit` rows.
  template <class Body>
  void share(int workers, Index unit, double per_row, double per_entry, Body&& body) const {
    const double total = work(per_row, per_entry);
    const double target =
        std::min(total / (workers == 1 ? 1 : 8 * workers), tuning::work_per_check / 4);
    std::vector<Index> cuts{0};
    for (Index end = unit; end < count; end += unit)
      if ((end - cuts.back()) * per_row + (indptr[end] - indptr[cuts.back()]) * per_entry >= target)
        cuts.push_back(end);
    cuts.push_back(count);
    share_tasks(workers, cuts.size() - 1, target,
                [&](Index task, int worker) { body(cuts[task], cuts[task + 1], worker); });
  }
  double work(double per_row, double per_entry) const {
    return count * per_row + indptr[count] * per_entry;
  }
};

// With e_ij = y_ij - own_i . other_j over the observed entries, writes squares_i = sum_j e_ij^2
// and, unless it is null, weighted_i = sum_j e_ij other_j. Factors are row-major.
void residual_sums(const Csr& entries, int rank, const double* own, const double* other,
                   double* squares, double* weighted);

// out_p = left[rows_p] . right[columns_p]
void products_at(Index count, const std::int64_t* rows, const std::int64_t* columns, int rank,
                 const double* left, const double* right, double* out);

}  // namespace specinit
