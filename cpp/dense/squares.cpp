#include <vector>

#include "dense/rows.hpp"

namespace specinit {
namespace {

// Squares are taken in double precision, where no single-precision entry can overflow.
template <class Real>
SPECINIT_INLINE Vec<double> squared(const Real* from, Index count) {
  const Vec<double> v = count >= lanes<double> ? load_as_double(from) : [&] {
    Vec<double> some = {};
    for (int i = 0; i < count; ++i) some[i] = from[i];
    return some;
  }();
  return v * v;
}

}  // namespace

template <class Real>
void square_rows(const Rows<Real>& source, const SquaredNorms& job) {
  const Shape shape = source.shape;
  const Index length = shape.length();
  const double work_per_row = tuning::norms_row(length);
  const int workers = threads_for(shape.rows * work_per_row), panel = source.panel_rows();
  const auto weights = Buffer<double>::zeros(length);
  for (Index j = 0; j < length; ++j) weights[j] = job.column_weights[j / shape.parts];
  std::vector<Buffer<Real>> scratch;
  std::vector<Buffer<double>> sums;
  for (int w = 0; w < workers; ++w) {
    scratch.emplace_back(source.scratch_size(panel));
    sums.push_back(Buffer<double>::zeros(length));
  }

  split_rows(workers, shape.rows, nullptr, work_per_row, [&](int worker, RowCursor cursor) {
    double* columns = sums[worker].data();
    const auto add = [&](const Index* which, const Real** rows, int count,
                         Lookahead<Real> lookahead) {
      for (int i = 0; i < count; ++i) {
        const Real* row = rows[i];
        Vec<double> total = {};
        for (Index j = 0; j < length; j += lanes<double>)
          total += squared(row + j, length - j) * load(&weights[j]);
        const double weight = job.weight(job.row_sums[which[i]] = sum(total));
        for (Index j = 0; j < length; j += lanes<double>) {
          store(columns + j, load(columns + j) + weight * squared(row + j, length - j));
          lookahead.template step<1>();
        }
      }
    };
    read_panels(source, cursor, panel, scratch[worker].data(), add);
  });
  std::fill_n(job.column_sums, shape.columns, 0.0);
  for (const auto& share : sums)
    for (Index j = 0; j < length; ++j) job.column_sums[j / shape.parts] += share[j];
}

template void square_rows(const Rows<float>&, const SquaredNorms&);
template void square_rows(const Rows<double>&, const SquaredNorms&);

}  // namespace specinit
