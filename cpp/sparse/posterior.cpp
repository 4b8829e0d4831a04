// The small matrices of several rows are factored side by side, one row in each SIMD lane, so
// that one piece of code vectorises every rank.
#include "sparse/posterior.hpp"

#include "simd/vec.hpp"

namespace specinit {
namespace {

using Lanes = Vec<double>;
constexpr int group = lanes<double>;

constexpr Index triangle(Index rank) { return rank * (rank + 1) / 2; }
constexpr Index packed(int i, int j) { return i >= j ? triangle(i) + j : triangle(j) + i; }
constexpr Index moments_stride(int rank) {
  return padded<double>(triangle(rank)) + padded<double>(rank);
}

Lanes* as_lanes(double* values) { return reinterpret_cast<Lanes*>(values); }

// to[0 .. Span vectors) = sum over the row's entries of that piece of the rows that they index.
template <int Span, bool Weighted>
SPECINIT_INLINE void gather(const Csr& entries, Index first, Index last, const double* table,
                            Index stride, bool prefetch, Lanes* to) {
  constexpr Index ahead = 16;
  const Index end = entries.indptr[entries.count] - ahead;
  Lanes sums[Span] = {};
  for (Index p = first; p < last; ++p) {
    const double* row = table + entries.indices[p] * stride;
    SPECINIT_UNROLL
    for (int v = 0; v < Span; ++v)
      sums[v] += (Weighted ? entries.values[p] : 1) * load(row + v * group);
    if (prefetch && p < end)
      for (int j = 0; j < Span * group; j += 8)
        __builtin_prefetch(table + entries.indices[p + ahead] * stride + j, 0, 2);
  }
  SPECINIT_UNROLL
  for (int v = 0; v < Span; ++v) to[v * group] += sums[v];
}

// Fills `sums` with each row's precision and right-hand side, one row in each lane.
void gather_group(const Csr& entries, Index top, int rank, const double* table, bool prefetch,
                  Lanes* sums) {
  constexpr int most = vector_registers == 32 ? 12 : 8;
  // Short runs keep the indexed rows in cache from one piece to the next.
  constexpr Index run = 256;
  const Index stride = moments_stride(rank), mean_at = padded<double>(triangle(rank));
  std::fill_n(sums, stride, Lanes{});
  for (int lane = 0; lane < group && top + lane < entries.count; ++lane)
    for (Index first = entries.indptr[top + lane], end = entries.indptr[top + lane + 1];
         first < end; first += run) {
      const auto add = [&](Index from, Index length, auto weighted) {
        for (Index at = from; at < from + length; at += most * group)
          with_constant<most>(int(ceil_div(from + length - at, group)), [&](auto span) {
            gather<span, weighted>(entries, first, std::min(end, first + run), table + at, stride,
                                   prefetch, sums + at + lane);
          });
      };
      add(0, triangle(rank), std::false_type());
      add(mean_at, rank, std::true_type());
    }
  for (Index at = 0; at < stride; at += group) transpose<1>(sums + at);
}

// Replaces a packed positive definite matrix by its Cholesky factor, with the diagonal inverted.
void factorise(Lanes* a, int rank) {
  for (int i = 0; i < rank; ++i) {
    Lanes* row = a + triangle(i);
    // A ridge just above rounding error holds directions that the row's entries do not determine.
    const Lanes least = row[i] * 1e-13 + 1e-300;
    row[i] += least;
    for (int j = 0; j <= i; ++j) {
      const Lanes* upper = a + triangle(j);
      Lanes rest = row[j];
      for (int k = 0; k < j; ++k) rest -= row[k] * upper[k];
      row[j] = j < i ? rest * upper[j] : 1 / square_root(rest > least ? rest : least);
    }
  }
}

void substitute(const Lanes* factor, int rank, Lanes* x) {
  for (int i = 0; i < rank; ++i) {
    for (int k = 0; k < i; ++k) x[i] -= factor[triangle(i) + k] * x[k];
    x[i] *= factor[packed(i, i)];
  }
  for (int i = rank - 1; i >= 0; --i) {
    x[i] *= factor[packed(i, i)];
    for (int k = 0; k < i; ++k) x[k] -= factor[triangle(i) + k] * x[i];
  }
}

// inverse = L^-T L^-1. Overwrites the factor L with its own inverse.
void invert(Lanes* factor, int rank, Lanes* inverse) {
  for (int i = 1; i < rank; ++i) {
    Lanes* row = factor + triangle(i);
    for (int j = 0; j < i; ++j) {
      Lanes total = {};
      for (int k = j; k < i; ++k) total += row[k] * factor[triangle(k) + j];
      row[j] = -total * row[i];
    }
  }
  std::fill_n(inverse, triangle(rank), Lanes{});
  for (int k = 0; k < rank; ++k) {
    const Lanes* row = factor + triangle(k);
    for (int i = 0; i <= k; ++i)
      for (int j = 0; j <= i; ++j) inverse[triangle(i) + j] += row[i] * row[j];
  }
}

}  // namespace

Posterior::Posterior(Index count, int rank)
    : count(count),
      most_rank(rank),
      inverses_(padded<double>(count) * triangle(rank)),
      moments_(padded<double>(count) * moments_stride(rank)) {}

void Posterior::solve(const Csr& entries, const Posterior& other, const double* prior,
                      const double* shift, double* means, double* inverse_sum) {
  const int rank = solved_rank_ = other.moments_rank_;
  const Index stride = moments_stride(rank), size = triangle(rank);
  const bool prefetch = other.count * stride * sizeof(double) > (512 << 10);
  const double per_row = tuning::regression_row(rank, stride),
               per_entry = tuning::regression_entry(stride);
  const int workers = threads_for(entries.work(per_row, per_entry));
  const Buffer<double> scratch(workers * stride * group);
  entries.share(workers, 8, per_row, per_entry, [&](Index first, Index last, int worker) {
    Lanes *system = as_lanes(scratch.data()) + worker * stride,
          *mean = system + padded<double>(size);
    for (Index top = first; top < last; top += group) {
      gather_group(entries, top, rank, other.moments_.data(), prefetch, system);
      for (int i = 0; i < rank; ++i) {
        mean[i] += shift[i];
        for (int j = 0; j <= i; ++j) system[packed(i, j)] += prior[i * rank + j];
      }
      factorise(system, rank);
      substitute(system, rank, mean);
      Lanes* inverse = as_lanes(&inverses_[top * size]);
      invert(system, rank, inverse);
      for (int lane = 0; lane < group; ++lane) {
        for (int i = 0; top + lane < count && i < rank; ++i)
          means[(top + lane) * rank + i] = mean[i][lane];
        for (Index e = 0; top + lane >= count && e < size; ++e) inverse[e][lane] = 0;
      }
    }
  });

  Lanes* total = as_lanes(scratch.data());
  std::fill_n(total, size, Lanes{});
  for (Index top = 0; top < count; top += group)
    for (Index e = 0; e < size; ++e) total[e] += as_lanes(&inverses_[top * size])[e];
  for (int i = 0; i < rank; ++i)
    for (int j = 0; j < rank; ++j) inverse_sum[i * rank + j] = sum(total[packed(i, j)]);
}

void Posterior::set_moments(const double* means, const double* spread, int rank) {
  moments_rank_ = rank;
  const int old = solved_rank_;
  const Index stride = moments_stride(rank), groups = ceil_div(count, group);
  constexpr Index run = 16;
  const double work =
      run * tuning::moments_group(stride * group, spread ? 1.0 * old * rank * (old + rank) : 0);
  const int workers = threads_for(work * groups / run);
  const auto scratch = Buffer<double>::zeros(workers * (stride + old) * group);
  share_tasks(workers, ceil_div(groups, run), work, [&](Index task, int worker) {
    Lanes* moments = as_lanes(scratch.data()) + worker * (stride + old);
    Lanes *mean = moments + padded<double>(triangle(rank)), *column = moments + stride;
    for (Index top = task * run * group; top < std::min(count, (task + 1) * run * group);
         top += group) {
      for (int lane = 0; lane < group && top + lane < count; ++lane)
        for (int i = 0; i < rank; ++i) mean[i][lane] = means[(top + lane) * rank + i];
      const Lanes* inverse = as_lanes(&inverses_[top * triangle(old)]);
      for (int i = 0; i < rank; ++i) {
        for (int a = 0; spread && a < old; ++a) {
          Lanes total = {};
          for (int b = 0; b < old; ++b) total += inverse[packed(a, b)] * spread[b * rank + i];
          column[a] = total;
        }
        for (int j = 0; j <= i; ++j) {
          Lanes total = mean[i] * mean[j];
          for (int a = 0; spread && a < old; ++a) total += column[a] * spread[a * rank + j];
          moments[triangle(i) + j] = total;
        }
      }
      for (Index at = 0; at < stride; at += group) {
        Lanes square[group];
        std::copy_n(moments + at, group, square);
        transpose<1>(square);
        for (int lane = 0; lane < group; ++lane)
          store(&moments_[(top + lane) * stride + at], square[lane]);
      }
    }
  });
}

}  // namespace specinit
