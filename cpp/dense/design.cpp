#include "dense/design.hpp"

#include "dense/rows.hpp"

namespace specinit {
namespace {

template <class Real>
class DenseDesign : public Design {
 public:
  explicit DenseDesign(std::unique_ptr<Rows<Real>> rows)
      : Design(rows->shape), rows_(std::move(rows)) {}

  RowSums sweep(const Sweep& job) const override { return sweep_rows(*rows_, job); }
  double accumulate(const double* weights, double* total) const override {
    return accumulate_rows(*rows_, weights, total);
  }
  void compact(const double* weights, std::int16_t* entries, double* scales) const override {
    compact_rows(*rows_, weights, entries, scales);
  }
  void squared_norms(const SquaredNorms& job) const override { square_rows(*rows_, job); }

 private:
  std::unique_ptr<Rows<Real>> rows_;
};

template <class Byte>
class ByteDesign : public DenseDesign<double> {
 public:
  ByteDesign(Shape shape, const Byte* data, Index row_stride, Index column_stride)
      : DenseDesign(byte_rows<double>(shape, data, row_stride, column_stride)),
        bytes_(byte_rows<Byte>(shape, data, row_stride, column_stride)) {}

  double accumulate(const double* weights, double* total) const override {
    const std::optional<double> size = accumulate_bytes(*bytes_, weights, total);
    return size ? *size : DenseDesign::accumulate(weights, total);
  }

 private:
  std::unique_ptr<Rows<Byte>> bytes_;
};

}  // namespace

template <class Byte>
std::unique_ptr<Design> byte_design(Shape shape, const Byte* data, Index row_stride,
                                    Index column_stride) {
  return std::make_unique<ByteDesign<Byte>>(shape, data, row_stride, column_stride);
}

template <class Real>
std::unique_ptr<Design> array_design(Shape shape, const Real* data, Index row_stride,
                                     Index column_stride) {
  return std::make_unique<DenseDesign<Real>>(array_rows(shape, data, row_stride, column_stride));
}

template <class Real>
std::unique_ptr<Design> gaussian_design(Shape shape, Stream stream, std::uint64_t first_row,
                                        const double* first_column) {
  return std::make_unique<DenseDesign<Real>>(
      gaussian_rows<Real>(shape, stream, first_row, first_column));
}

template std::unique_ptr<Design> byte_design(Shape, const std::int8_t*, Index, Index);
template std::unique_ptr<Design> byte_design(Shape, const std::uint8_t*, Index, Index);
template std::unique_ptr<Design> array_design(Shape, const float*, Index, Index);
template std::unique_ptr<Design> array_design(Shape, const double*, Index, Index);
template std::unique_ptr<Design> gaussian_design<float>(Shape, Stream, std::uint64_t,
                                                        const double*);
template std::unique_ptr<Design> gaussian_design<double>(Shape, Stream, std::uint64_t,
                                                         const double*);

}  // namespace specinit
