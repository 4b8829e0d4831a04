#include "sparse/csr.hpp"

#include <numeric>
#include <vector>

#include "dense/embedding.hpp"
#include "dense/rows.hpp"
#include "dense/schedule.hpp"
#include "simd/vec.hpp"

namespace specinit {
namespace {

constexpr int panel_rows = 32;
// Above this density the dense accumulation is the faster one.
template <class Real, int Parts>
const double dense_enough =
    std::sqrt(tuning::dense_enough_per_byte * slowdown * sizeof(Real) * Parts);
// Few enough to stay in cache.
constexpr double slab_entries = 1e5;

// Some neighbouring columns of a block, which one instruction handles.
template <int Size>
using Piece = std::conditional_t<Size == 1, double, Vec<double, Size>>;

template <int Size>
SPECINIT_INLINE Piece<Size> read(const double* from) {
  Piece<Size> piece;
  std::memcpy(&piece, from, sizeof piece);
  return piece;
}

// Calls body(first, size) for pieces of falling powers of two that make up `width`.
template <int Size = lanes<double>, class Body>
void in_pieces(int width, Body&& body, int first = 0) {
  for (; first + Size <= width; first += Size) body(first, std::integral_constant<int, Size>());
  if constexpr (Size > 1) in_pieces<Size / 2>(width, body, first);
}

template <class Real, class Int, int Parts>
class CsrDesign : public Design, Rows<Real> {
  using Design::shape;

 public:
  CsrDesign(Shape shape, const Int* starts, const Int* columns, const Real* values)
      : Design(shape), Rows<Real>(shape), starts_(starts), columns_(columns), values_(values) {}

  RowSums sweep(const Sweep& job) const override {
    const int width = job.block * Parts;
    const Index size = shape.length() * width;
    const Layout layout{1, width};
    const Buffer<double> vectors(job.vectors ? size : 0);
    if (job.vectors) embed_vectors(shape, job.vectors, job.block, 1, layout, vectors.data());

    const double work_per_row = tuning::sparse_sweep_row(per_row() * Parts, width);
    const int workers = workers_for(work_per_row, job.out ? size : 1);
    std::vector<Buffer<double>> sums, panels;
    std::vector<RowSums> shares(workers);
    for (int w = 0; w < workers; ++w) {
      sums.push_back(Buffer<double>::zeros(job.out ? size : 0));
      panels.emplace_back(panel_rows * width);
    }
    split_rows(workers, shape.rows, job.weights, work_per_row, [&](int worker, RowCursor cursor) {
      Index rows[panel_rows];
      double* values = panels[worker].data();
      RowSums share;
      while (const int count = cursor.take(rows, panel_rows)) {
        if (job.vectors)
          in_pieces(width, [&](int c, auto size) {
            gather<size>(rows, count, &vectors[c], width, values + c);
          });
        share += map_or_weigh(job, rows, count, values, width);
        if (job.out)
          in_pieces(width, [&](int c, auto size) {
            scatter<size>(rows, count, values + c, width, &sums[worker][c]);
          });
      }
      shares[worker] += share;
    });

    RowSums share;
    if (job.out) std::fill_n(job.out, job.block * shape.length(), 0.0);
    for (int w = 0; w < workers; ++w) {
      share += shares[w];
      if (job.out) add_embedded(shape, sums[w].data(), job.block, 1, layout, job.out);
    }
    return share;
  }

  double accumulate(const double* weights, double* total) const override {
    if (per_row() > dense_enough<Real, Parts> * shape.columns)
      return accumulate_rows(*this, weights, total);
    const Index slab = 1 + Index(slab_entries / (1 + per_row()));
    std::vector<double> sizes(shape.columns);
    for (Index first = 0; first < shape.rows; first += slab) {
      check_interrupt();
      accumulate_slab(first, std::min(shape.rows, first + slab), weights, total, sizes.data());
    }
    return largest_magnitude(sizes.data(), shape.columns);
  }

  void squared_norms(const SquaredNorms& job) const override {
    const double work_per_row = tuning::sparse_norms_row(per_row() * Parts);
    const int workers = workers_for(work_per_row, shape.columns);
    std::vector<double> sums(workers * shape.columns);
    in_ranges(workers, shape.rows, [&](int worker, Index first, Index last) {
      double* own = &sums[worker * shape.columns];
      for (Index i = first; i < last; ++i) {
        job.row_sums[i] = sum_along<double>(
            i, [&](Index j, double a) { return a * a * job.column_weights[j / Parts]; });
        const double weight = job.weight(job.row_sums[i]);
        for_each_real(i, [&](Index j, double a) { own[j / Parts] += weight * a * a; });
      }
    });
    std::fill_n(job.column_sums, shape.columns, 0.0);
    for (int w = 0; w < workers; ++w)
      for (Index j = 0; j < shape.columns; ++j) job.column_sums[j] += sums[w * shape.columns + j];
  }

 private:
  // Each worker also clears and returns `size` sums.
  int workers_for(double work_per_row, Index size) const {
    const double work = shape.rows * work_per_row;
    return int(std::clamp<double>(work / (2.0 * size), 1, threads_for(work)));
  }

  // The nonzeros of a row, as reals at positions along the row.
  template <class Body>
  SPECINIT_INLINE void for_each_real(Index row, Body&& body) const {
    // Local copies, which the body's stores cannot alias.
    const Int* columns = columns_;
    const Real* values = values_;
    const Index end = starts_[row + 1];
    for (Index p = starts_[row]; p < end; ++p)
      for (int part = 0; part < Parts; ++part)
        body(Index(columns[p]) * Parts + part, values[p * Parts + part]);
  }

  // The sum of term(position, real) over a row, in several chains that do not wait for each other.
  template <class Sum, class Term>
  SPECINIT_INLINE Sum sum_along(Index row, Term&& term) const {
    Sum chains[4] = {};
    const auto add = [&](Index p, int chain) {
      for (int part = 0; part < Parts; ++part)
        chains[chain + part] += term(Index(columns_[p]) * Parts + part, values_[p * Parts + part]);
    };
    Index p = starts_[row];
    const Index end = starts_[row + 1];
    // On short rows a second loop would cost more, in its mispredicted end, than it saves.
    for (; long_rows_ && p + 4 / Parts <= end; p += 4 / Parts) {
      SPECINIT_UNROLL
      for (int k = 0; k < 4 / Parts; ++k) add(p + k, k * Parts);
    }
    for (; p < end; ++p) add(p, 0);
    return chains[0] + chains[1] + (chains[2] + chains[3]);
  }

  template <int Group>
  void gather(const Index* rows, int count, const double* vectors, int width, double* out) const {
    for (int i = 0; i < count; ++i) {
      const auto total = sum_along<Piece<Group>>(
          rows[i], [&](Index j, double value) { return value * read<Group>(vectors + j * width); });
      std::memcpy(out + i * width, &total, sizeof total);
    }
  }

  template <int Group>
  void scatter(const Index* rows, int count, const double* factors, int width, double* sums) const {
    for (int i = 0; i < count; ++i) {
      const Piece<Group> factor = read<Group>(factors + i * width);
      for_each_real(rows[i], [&](Index j, double value) {
        const Piece<Group> total = read<Group>(sums + j * width) + value * factor;
        std::memcpy(sums + j * width, &total, sizeof total);
      });
    }
  }

  // Goes through the slab column by column, so that one row of the total stays in cache. `sizes`
  // gathers the diagonal of A^H diag(|weights|) A.
  void accumulate_slab(Index first, Index last, const double* weights, double* total,
                       double* sizes) const {
    struct Entry {
      Int row, place;
    };
    const auto for_each_entry = [&](auto&& body) {
      for (Index i = first; i < last; ++i)
        for (Int p = starts_[i], end = weights[i] != 0 ? starts_[i + 1] : p; p < end; ++p)
          body(i, p);
    };
    std::vector<Index> ends(shape.columns + 1);
    bool ascending = true;
    for_each_entry([&](Index i, Int p) {
      ++ends[columns_[p] + 1];
      ascending &= (p == starts_[i]) | (columns_[p] > columns_[p - (p > 0)]);
    });
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    const Buffer<Entry> entries(ends.back());
    for_each_entry([&](Index i, Int p) { entries[ends[columns_[p]]++] = {Int(i - first), p}; });

    constexpr Index run = 16;
    const Index tasks = ceil_div(shape.columns, run);
    const double work = ends.back() * tuning::sparse_accumulate_entry(per_row() * Parts * Parts);
    share_tasks(threads_for(work), tasks, work / tasks, [&](Index task, int) {
      for (Index j = task * run; j < std::min(shape.columns, (task + 1) * run); ++j)
        for (Index k = j ? ends[j - 1] : 0; k < ends[j]; ++k) {
          const Index row = first + entries[k].row, p = entries[k].place;
          // In an ascending row, later entries lie above the diagonal.
          add_pairs(p, starts_[row], ascending ? p + 1 : starts_[row + 1], weights[row],
                    total + j * shape.length());
          for (Index at = p * Parts; at < (p + 1) * Parts; ++at)
            sizes[j] += std::abs(weights[row]) * values_[at] * values_[at];
        }
    });
  }

  // Adds weight conj(a_p) a_q to a row of the total, for the nonzeros q from `first` to `last`.
  void add_pairs(Index p, Index first, Index last, double weight, double* to) const {
    const double re = weight * values_[p * Parts], im = weight * values_[p * Parts + Parts - 1];
    for (Index q = first; q < last; ++q) {
      double* cell = to + Index(columns_[q]) * Parts;
      const Real* value = values_ + q * Parts;
      if constexpr (Parts == 1) {
        cell[0] += re * value[0];
      } else {
        cell[0] += re * value[0] + im * value[1];
        cell[1] += re * value[1] - im * value[0];
      }
    }
  }

  void fetch(const Index* which, int count, Real* scratch, const Real** rows) const override {
    for (int i = 0; i < count; ++i, scratch += this->scratch_stride()) {
      std::fill_n(scratch, shape.length(), Real(0));
      for_each_real(which[i], [&](Index j, Real value) { scratch[j] += value; });
      rows[i] = scratch;
    }
  }

  double per_row() const { return double(starts_[shape.rows]) / std::max<Index>(1, shape.rows); }

  const Int *starts_, *columns_;
  const Real* values_;
  const bool long_rows_ = per_row() > 40;
};

}  // namespace

template <class Real, class Int>
std::unique_ptr<Design> csr_design(Shape shape, const Int* starts, const Int* columns,
                                   const Real* values) {
  if (shape.parts == 1)
    return std::make_unique<CsrDesign<Real, Int, 1>>(shape, starts, columns, values);
  return std::make_unique<CsrDesign<Real, Int, 2>>(shape, starts, columns, values);
}

using std::int32_t, std::int64_t;
template std::unique_ptr<Design> csr_design(Shape, const int32_t*, const int32_t*, const float*);
template std::unique_ptr<Design> csr_design(Shape, const int32_t*, const int32_t*, const double*);
template std::unique_ptr<Design> csr_design(Shape, const int64_t*, const int64_t*, const float*);
template std::unique_ptr<Design> csr_design(Shape, const int64_t*, const int64_t*, const double*);

}  // namespace specinit
