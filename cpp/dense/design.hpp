// A sensing matrix as the kernels see it.
//
// A complex row is read as a real row of twice the length, and a complex vector as two real
// vectors, so all arithmetic on the data is real. Vectors cross this interface in double precision,
// one after another, with real and imaginary parts interleaved.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <stdexcept>

#include "base/runtime.hpp"
#include "random/normal.hpp"

namespace specinit {

constexpr int most_panel_rows = 384;

// Two sums over the rows, such as a loss and a misfit.
struct Tally {
  double first = 0, second = 0;
  void operator+=(Tally other) { first += other.first, second += other.second; }
};

// What happens to the projections U = A V between the two halves of a sweep.
class RowMap {
 public:
  virtual ~RowMap() = default;
  // Rewrites `values`, which holds `width` reals for each of the listed rows (at most
  // most_panel_rows), and returns their tally. Called from several threads at once.
  virtual Tally apply(const Index* rows, int count, double* values, int width) const = 0;
};

// out = A^H map(A vectors) or A^H (weights * (A vectors)), in one read of A. Null vectors or a
// null `out` drop that product. Rows of zero weight are not read.
struct Sweep {
  int block = 1;
  const double* vectors = nullptr;
  const RowMap* map = nullptr;
  const double* weights = nullptr;
  double* out = nullptr;
};

// row_sums_i = sum_j |A_ij|^2 c_j, and in the same read, column_sums_j = sum_i w_i |A_ij|^2 with
// w_i = 1 / (row_sums_i + floor). A row of zeros has no weight, and an infinite floor gives all
// other rows a weight of 1.
struct Squares {
  const double* column_weights;
  double floor;
  double *row_sums, *column_sums;
  double weight(double row_sum) const {
    return row_sum == 0 ? 0 : std::isinf(floor) ? 1 : 1 / (row_sum + floor);
  }
};

struct Shape {
  Index rows, columns;
  int parts;  // 1 for real entries, 2 for complex
  Index length() const { return columns * parts; }
};

class Design {
 public:
  explicit Design(Shape shape) : shape(shape) {}
  virtual ~Design() = default;

  // Returns the sum of what the map returned, or for weights alone, that of what `weigh` does.
  virtual Tally sweep(const Sweep& job) const = 0;

  // Adds A^H diag(weights) A to the lower triangle of `total`; the rest of it is scratch.
  // Returns about the norm of A^H diag(|weights|) A, with which its rounding error grows.
  virtual double accumulate(const double* /*weights*/, double* /*total*/) const { unsupported(); }

  virtual void square(const Squares&) const { unsupported(); }

  // Writes the rows of nonzero weight in the form that compact_design reads.
  virtual void compact(const double* /*weights*/, std::int16_t* /*entries*/,
                       double* /*scales*/) const {
    unsupported();
  }

  const Shape shape;

 private:
  [[noreturn]] static void unsupported() { throw std::logic_error("This design cannot do that."); }
};

// Rows of 16-bit integers, padded with zeros to this length, each with a scale. They serve sweeps
// alone, which come out right to about 1e-5.
inline Index compact_stride(Shape shape) { return padded<float>(shape.length()); }
std::unique_ptr<Design> compact_design(Shape shape, const std::int16_t* entries,
                                       const double* scales);

// An array read in place. Strides are counted in reals and may be negative.
template <class Real>
std::unique_ptr<Design> array_design(Shape shape, const Real* data, Index row_stride,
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
