#include "dense/rows.hpp"

#include "simd/vec.hpp"

namespace specinit {
namespace {

// An array of Stored, read as rows of Real.
template <class Real, int Parts, class Stored = Real>
class ArrayRows : public Rows<Real> {
 public:
  ArrayRows(Shape shape, const Stored* data, Index row_stride, Index column_stride)
      : Rows<Real>(shape), data_(data), row_stride_(row_stride), column_stride_(column_stride) {}

  bool in_place() const override { return is_native && is_contiguous(); }
  int least_panel() const override {
    return by_columns() ? std::min<int>(512 / (Parts * sizeof(Stored)), 128) : 1;
  }

  void fetch(const Index* which, int count, Real* scratch, const Real** rows) const override {
    const Index stride = this->scratch_stride(), columns = this->shape.columns;
    if constexpr (is_native) {
      if (in_place()) {
        for (int i = 0; i < count; ++i) rows[i] = data_ + which[i] * row_stride_;
        return;
      }
    }
    for (int i = 0; i < count; ++i) rows[i] = scratch + i * stride;
    if (is_contiguous()) {
      for (int i = 0; i < count; ++i)
        std::copy_n(data_ + which[i] * row_stride_, columns * Parts, scratch + i * stride);
      return;
    }

    Index done = 0;
    if constexpr (std::is_floating_point_v<Stored>)
      if (count > 0 && row_stride_ == Parts && this->shape.rows >= side && columns >= side)
        done = transpose_columns(which, count, scratch);
    const Index run = by_columns() ? side : columns;
    for (; done < columns; done += run)
      for (int i = 0; i < count; ++i) {
        const Stored* from = data_ + which[i] * row_stride_;
        for (Index j = done, end = std::min(columns, done + run); j < end; ++j)
          std::copy_n(from + j * column_stride_, Parts, scratch + i * stride + j * Parts);
      }
  }

 private:
  static constexpr bool is_native = std::is_same_v<Real, Stored>;
  static constexpr int side = std::min(lanes<Real>, 16) / Parts;

  bool is_contiguous() const { return column_stride_ == Parts || this->shape.columns == 1; }
  bool by_columns() const {
    return !is_contiguous() && std::abs(row_stride_) < std::abs(column_stride_);
  }

  // Fortran order: turns squares of entries in registers. Returns the number of columns done.
  Index transpose_columns(const Index* which, int count, Real* scratch) const {
    const Index stride = this->scratch_stride(), columns = this->shape.columns;
    constexpr Index columns_ahead = 16;
    for (Index next = 0; next < columns; next += side) {
      const Index column = std::min(next, columns - side);
      const Index ahead = std::min(columns_ahead, columns - side - column) * column_stride_;
      for (int i = 0; i < count;) {
        const Index top = std::min(which[i], this->shape.rows - side);
        const Real* from = data_ + column * column_stride_ + top * Parts;
        Vec<Real> square[side];
        SPECINIT_UNROLL
        for (int j = 0; j < side; ++j) {
          square[j] = load(from + j * column_stride_);
          __builtin_prefetch(from + j * column_stride_ + ahead, 0, 2);
        }
        transpose<Parts>(square);
        for (; i < count && which[i] < top + side; ++i)
          store(scratch + i * stride + column * Parts, square[which[i] - top]);
      }
    }
    return columns;
  }

  const Stored* data_;
  Index row_stride_, column_stride_;
};

template <class Real>
class GaussianRows : public Rows<Real> {
 public:
  GaussianRows(Shape shape, Stream stream, std::uint64_t first_row, const double* first_column)
      : Rows<Real>(shape), stream_(stream), first_row_(first_row), first_column_(first_column) {}

  void fetch(const Index* which, int count, Real* scratch, const Real** rows) const override {
    const Index length = this->shape.length();
    const Real scale = Real(std::sqrt(1.0 / this->shape.parts));
    for (int i = 0; i < count; ++i) rows[i] = scratch + i * length;
    // Neighbouring rows are one stretch of the stream.
    for (int first = 0, last = 1; first < count; first = last++) {
      while (last < count && which[last] == which[last - 1] + 1) ++last;
      draw_normal(stream_, (first_row_ + which[first]) * length, (last - first) * length, scale,
                  scratch + first * length);
    }
    const int parts = this->shape.parts;
    for (int i = 0; first_column_ && i < count; ++i)
      std::copy_n(first_column_ + which[i] * parts, parts, scratch + i * length);
  }

 private:
  Stream stream_;
  std::uint64_t first_row_;
  const double* first_column_;
};

}  // namespace

template <class Real>
std::unique_ptr<Rows<Real>> array_rows(Shape shape, const Real* data, Index row_stride,
                                       Index column_stride) {
  if (shape.parts == 1)
    return std::make_unique<ArrayRows<Real, 1>>(shape, data, row_stride, column_stride);
  return std::make_unique<ArrayRows<Real, 2>>(shape, data, row_stride, column_stride);
}

template <class Real, class Byte>
std::unique_ptr<Rows<Real>> byte_rows(Shape shape, const Byte* data, Index row_stride,
                                      Index column_stride) {
  return std::make_unique<ArrayRows<Real, 1, Byte>>(shape, data, row_stride, column_stride);
}

template <class Real>
std::unique_ptr<Rows<Real>> gaussian_rows(Shape shape, Stream stream, std::uint64_t first_row,
                                          const double* first_column) {
  return std::make_unique<GaussianRows<Real>>(shape, stream, first_row, first_column);
}

template std::unique_ptr<Rows<float>> array_rows(Shape, const float*, Index, Index);
template std::unique_ptr<Rows<double>> array_rows(Shape, const double*, Index, Index);
using std::int8_t, std::uint8_t;
template std::unique_ptr<Rows<double>> byte_rows(Shape, const int8_t*, Index, Index);
template std::unique_ptr<Rows<double>> byte_rows(Shape, const uint8_t*, Index, Index);
template std::unique_ptr<Rows<int8_t>> byte_rows(Shape, const int8_t*, Index, Index);
template std::unique_ptr<Rows<uint8_t>> byte_rows(Shape, const uint8_t*, Index, Index);
template std::unique_ptr<Rows<float>> gaussian_rows(Shape, Stream, std::uint64_t, const double*);
template std::unique_ptr<Rows<double>> gaussian_rows(Shape, Stream, std::uint64_t, const double*);

}  // namespace specinit
