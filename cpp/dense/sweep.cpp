// A^H (z * (A V)) in one read of A: each panel of rows is used twice while it is in cache.
#include <vector>

#include "dense/embedding.hpp"
#include "dense/panel.hpp"
#include "dense/rows.hpp"
#include "dense/schedule.hpp"

namespace specinit {
namespace {

// Single-precision sums move into double precision this often, so that they do not drift.
constexpr int rows_per_flush = 1024;

// One worker's share. Values are scaled by powers of two on their way into single precision, so
// their units cannot make them overflow or vanish.
template <class Stored, class Real = Arithmetic<Stored>>
class Sweeper {
 public:
  Sweeper(const Rows<Stored>& source, const Sweep& job, const Real* const* vectors, double gain)
      : source_(source),
        job_(job),
        vectors_(vectors),
        vector_gain_(gain),
        length_(source.shape.length()),
        stride_(padded<Real>(length_)),
        width_(job.block * source.shape.parts),
        panel_(source.panel_rows()),
        scratch_(source.scratch_size(panel_)),
        values_(panel_ * width_),
        factors_(panel_ * width_),
        sums_(Buffer<Real>::zeros(job.out ? width_ * stride_ : 0)),
        total(Buffer<double>::zeros(job.out ? job.block * length_ : 0)) {
    for (int c = 0; job.out && c < width_; ++c) sum_vectors_.push_back(&sums_[c * stride_]);
  }

  void run(RowCursor cursor) {
    read_panels(source_, cursor, panel_, scratch_.data(),
                [&](auto&&... panel) { process(panel...); });
    flush();
  }

 private:
  void process(const Index* which, const Stored** rows, int count, Lookahead<Stored>& lookahead) {
    double* values = values_.data();
    const int cells = count * width_;
    if (job_.vectors) {
      dot_panel(rows, count, length_, vectors_, width_, values, lookahead);
      for (int i = 0; i < cells; ++i) values[i] *= 1 / vector_gain_;
      scale_rows(source_.row_scales, which, count, values, width_);
    }
    share += map_or_weigh(job_, which, count, values, width_);
    if (!job_.out) return;
    scale_rows(source_.row_scales, which, count, values, width_);

    if constexpr (std::is_same_v<Real, float>) {
      const double largest = largest_magnitude(values, cells);
      if (pending_ >= rows_per_flush || largest > 0x1p16 * reference_) flush();
      if (pending_ == 0) reference_ = largest, sum_gain_ = gain_for(largest);
    }
    for (int i = 0; i < cells; ++i) factors_[i] = Real(sum_gain_ * values[i]);
    add_panel(rows, count, length_, factors_.data(), width_, sum_vectors_.data(), lookahead);
    pending_ += count;
  }

  void flush() {
    if (pending_ == 0) return;
    add_embedded(source_.shape, sums_.data(), job_.block, 1 / sum_gain_, {stride_, 1},
                 total.data());
    std::fill_n(sums_.data(), width_ * stride_, Real(0));
    pending_ = 0;
  }

  const Rows<Stored>& source_;
  const Sweep& job_;
  const Real* const* vectors_;
  double vector_gain_, sum_gain_ = 1, reference_ = 0;
  Index length_, stride_, pending_ = 0;
  int width_, panel_;
  Buffer<Stored> scratch_;
  Buffer<double> values_;
  Buffer<Real> factors_, sums_;
  std::vector<Real*> sum_vectors_;

 public:
  Buffer<double> total;
  alignas(cache_line) RowSums share;
};

}  // namespace

template <class Stored>
RowSums sweep_rows(const Rows<Stored>& source, const Sweep& job) {
  using Real = Arithmetic<Stored>;
  const Shape shape = source.shape;
  const Index length = shape.length(), stride = padded<Real>(length), size = job.block * length;
  const int width = job.block * shape.parts;

  const auto embedded = Buffer<Real>::zeros(job.vectors ? width * stride : 0);
  std::vector<const Real*> vectors;
  double gain = 1;
  if (job.vectors) {
    gain = gain_for(largest_magnitude(job.vectors, size));
    embed_vectors(shape, job.vectors, job.block, gain, {stride, 1}, embedded.data());
    for (int c = 0; c < width; ++c) vectors.push_back(&embedded[c * stride]);
  }

  const double work_per_row =
      slowdown * tuning::sweep_row(length * sizeof(Real), width, source.in_place());
  const int workers =
      int(std::clamp<Index>(shape.rows / 16, 1, threads_for(shape.rows * work_per_row)));
  std::vector<Sweeper<Stored>> sweepers;
  for (int w = 0; w < workers; ++w) sweepers.emplace_back(source, job, vectors.data(), gain);
  split_rows(workers, shape.rows, job.weights, work_per_row,
             [&](int worker, RowCursor cursor) { sweepers[worker].run(cursor); });

  RowSums share;
  if (job.out) std::fill_n(job.out, size, 0.0);
  for (const auto& sweeper : sweepers) {
    share += sweeper.share;
    if (job.out)
      for (Index j = 0; j < size; ++j) job.out[j] += sweeper.total[j];
  }
  return share;
}

template RowSums sweep_rows(const Rows<float>&, const Sweep&);
template RowSums sweep_rows(const Rows<double>&, const Sweep&);
template RowSums sweep_rows(const Rows<std::int16_t>&, const Sweep&);

}  // namespace specinit
