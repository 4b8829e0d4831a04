#include "sparse/entries.hpp"

#include <numeric>

#include "dense/panel.hpp"

namespace specinit {

void group_by_key(const std::int64_t* keys, Index count, Index groups, std::int64_t* indptr,
                  std::int64_t* order) {
  std::fill_n(indptr, groups + 1, 0);
  for (Index p = 0; p < count; ++p) ++indptr[keys[p] + 1];
  std::partial_sum(indptr, indptr + groups + 1, indptr);
  std::vector<std::int64_t> next(indptr, indptr + groups);
  for (Index p = 0; p < count; ++p) order[next[keys[p]]++] = p;
}

void residual_sums(const Csr& entries, int rank, const double* own, const double* other,
                   double* squares, double* weighted) {
  constexpr int panel = 64;
  const double per_entry = tuning::residual_entry(rank);
  const int workers = threads_for(entries.work(tuning::residual_row, per_entry));
  const Index stride = padded<double>(rank), last_entry = entries.indptr[entries.count] - 1;
  const auto scratch = Buffer<double>::zeros(workers * 2 * stride);
  entries.share(
      workers, 8, tuning::residual_row, per_entry, [&](Index first, Index last, int worker) {
        double *factor = &scratch[worker * 2 * stride], *total = factor + stride, errors[panel];
        const double* others[panel];
        Lookahead<double> none;
        for (Index i = first; i < last; ++i) {
          std::copy_n(own + i * rank, rank, factor);
          if (weighted) std::fill_n(total, rank, 0.0);
          double square = 0;
          for (Index at = entries.indptr[i]; at < entries.indptr[i + 1]; at += panel) {
            const int count = int(std::min<Index>(panel, entries.indptr[i + 1] - at));
            for (int p = 0; p < count; ++p) {
              others[p] = other + Index(entries.indices[at + p]) * rank;
              const double* later =
                  other + Index(entries.indices[std::min(at + p + panel, last_entry)]) * rank;
              __builtin_prefetch(later), __builtin_prefetch(later + rank - 1);
            }
            dot_panel(others, count, rank, &factor, 1, errors, none);
#pragma omp simd reduction(+ : square)
            for (int p = 0; p < count; ++p) {
              errors[p] = entries.values[at + p] - errors[p];
              square += errors[p] * errors[p];
            }
            if (weighted) add_panel(others, count, rank, errors, 1, &total, none);
          }
          squares[i] = square;
          if (weighted) std::copy_n(total, rank, weighted + i * rank);
        }
      });
}

void products_at(Index count, const std::int64_t* rows, const std::int64_t* columns, int rank,
                 const double* left, const double* right, double* out) {
  constexpr Index run = 8192;
  const double per_entry = tuning::prediction(rank);
  share_tasks(threads_for(count * per_entry), ceil_div(count, run), run * per_entry,
              [&](Index task, int) {
                for (Index p = task * run; p < std::min(count, (task + 1) * run); ++p)
                  out[p] = std::inner_product(left + rows[p] * rank, left + (rows[p] + 1) * rank,
                                              right + columns[p] * rank, 0.0);
              });
}

}  // namespace specinit
