// A copy of dense rows in 16-bit integers with one scale for each row. Sweeps are limited by
// memory, so solvers take their early passes on this copy and correct them with a few exact ones.
#include <limits>
#include <vector>

#include "dense/lookahead.hpp"
#include "dense/rows.hpp"
#include "dense/schedule.hpp"

namespace specinit {
namespace {

using Short = std::int16_t;

class CompactRows : public Rows<Short> {
 public:
  CompactRows(Shape shape, const Short* entries, const double* scales)
      : Rows<Short>(shape), entries_(entries), stride_(compact_stride(shape)) {
    row_scales = scales;
  }
  bool in_place() const override { return true; }
  void fetch(const Index* which, int count, Short*, const Short** rows) const override {
    for (int i = 0; i < count; ++i) rows[i] = entries_ + which[i] * stride_;
  }

 private:
  const Short* entries_;
  Index stride_;
};

class CompactDesign : public Design {
 public:
  CompactDesign(Shape shape, const Short* entries, const double* scales)
      : Design(shape), rows_(shape, entries, scales) {}
  RowSums sweep(const Sweep& job) const override { return sweep_rows(rows_, job); }

 private:
  CompactRows rows_;
};

template <class Real>
Real gain_of(const Real* row, Index length) {
  return 32767 / std::max(largest_magnitude(row, length), 32768 * std::numeric_limits<Real>::min());
}

// Returns the scale. It is NaN if the row is not finite, so that every product shows it.
template <class Real>
double quantise(const Real* row, Index length, Real gain, Short* to, Index stride,
                Lookahead<Real>& shared) {
  Vec<Real> poison = {};
  Lookahead<Real> lookahead = shared;
  for_each_vector(row, length, [&](Index at, Vec<Real> v) {
    poison += v * 0;
    store(to + at, nearest_shorts(v * gain));
    lookahead.template step<1>();
  });
  shared = lookahead;
  for (Index at = ceil_div(length, lanes<Real>) * lanes<Real>; at < stride; at += lanes<Real>)
    store(to + at, nearest_shorts(Vec<Real>{}));
  return 1.0 / gain + sum(poison);
}

}  // namespace

template <class Real>
void compact_rows(const Rows<Real>& source, const double* weights, Short* entries, double* scales) {
  const Index rows = source.shape.rows, length = source.shape.length();
  const Index stride = compact_stride(source.shape);
  const double work_per_row = tuning::compact_row(length * sizeof(Real));
  const int workers = threads_for(rows * work_per_row), panel = source.panel_rows();
  std::vector<Index> place(rows);
  for (Index i = 0, kept = 0; i < rows; ++i) place[i] = kept, kept += !weights || weights[i] != 0;
  std::vector<Buffer<Real>> scratch;
  for (int w = 0; w < workers; ++w) scratch.emplace_back(source.scratch_size(panel));

  split_rows(workers, rows, weights, work_per_row, [&](int worker, RowCursor cursor) {
    read_panels(source, cursor, panel, scratch[worker].data(),
                [&](const Index* which, const Real** from, int count, Lookahead<Real>& lookahead) {
                  // Each gain is found a row ahead, so that nothing waits for it.
                  Real gain = gain_of(from[0], length);
                  for (int i = 0; i < count; ++i) {
                    const Real next = i + 1 < count ? gain_of(from[i + 1], length) : 0;
                    const Index row = place[which[i]];
                    scales[row] =
                        quantise(from[i], length, gain, entries + row * stride, stride, lookahead);
                    gain = next;
                  }
                });
  });
}

template void compact_rows(const Rows<float>&, const double*, Short*, double*);
template void compact_rows(const Rows<double>&, const double*, Short*, double*);

std::unique_ptr<Design> compact_design(Shape shape, const Short* entries, const double* scales) {
  return std::make_unique<CompactDesign>(shape, entries, scales);
}

}  // namespace specinit
