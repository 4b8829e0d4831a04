// The dense kinds of sensing matrix.
#pragma once

#include "base/design.hpp"
#include "random/normal.hpp"

namespace specinit {

// Rows of 16-bit integers, padded with zeros to this length, each with a scale. They serve sweeps
// alone, which come out right to about 1e-5.
inline Index compact_stride(Shape shape) { return padded<float>(shape.length()); }
std::unique_ptr<Design> compact_design(Shape shape, const std::int16_t* entries,
                                       const double* scales);

// An array read in place. Strides are counted in reals and may be negative.
template <class Real>
std::unique_ptr<Design> array_design(Shape shape, const Real* data, Index row_stride,
                                     Index column_stride);

// The same for 8-bit integers, which are computed in double precision or exactly.
template <class Byte>
std::unique_ptr<Design> byte_design(Shape shape, const Byte* data, Index row_stride,
                                    Index column_stride);

// Rows first_row, first_row + 1, ... of the stream, made again whenever they are read. Unless it is
// null, `first_column` takes the place of the stream's.
template <class Real>
std::unique_ptr<Design> gaussian_design(Shape shape, Stream stream, std::uint64_t first_row,
                                        const double* first_column);

// Writes `scale` times the Hermitian matrix whose lower triangle is in `total`. It may be `out`.
template <class Real>
void mirror_triangle(Index n, int parts, const double* total, double scale, Real* out);

}  // namespace specinit
