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

namespace specinit {

constexpr int most_panel_rows = 384;

// What a map adds up over the rows: its own quantity, such as a loss, and the squared misfit.
struct RowSums {
  double value = 0, misfit = 0;
  void operator+=(RowSums other) { value += other.value, misfit += other.misfit; }
};

// What happens to the projections U = A V between the two halves of a sweep.
class RowMap {
 public:
  virtual ~RowMap() = default;
  // Rewrites `values`, which holds `width` reals for each of the listed rows (at most
  // most_panel_rows), and returns their sums. Called from several threads at once.
  virtual RowSums apply(const Index* rows, int count, double* values, int width) const = 0;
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
// w_i = 1 / (row_sums_i + offset). A row of zeros has no weight, and an infinite offset gives all
// other rows a weight of 1.
struct SquaredNorms {
  const double* column_weights;
  double offset;
  double *row_sums, *column_sums;
  double weight(double row_sum) const {
    return row_sum == 0 ? 0 : std::isinf(offset) ? 1 : 1 / (row_sum + offset);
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
  virtual RowSums sweep(const Sweep& job) const = 0;

  // Adds A^H diag(weights) A to the lower triangle of `total`; the rest of it is scratch.
  // Returns about the norm of A^H diag(|weights|) A, with which its rounding error grows.
  virtual double accumulate(const double* /*weights*/, double* /*total*/) const { unsupported(); }

  virtual void squared_norms(const SquaredNorms&) const { unsupported(); }

  // Writes the rows of nonzero weight in the form that compact_design reads.
  virtual void compact(const double* /*weights*/, std::int16_t* /*entries*/,
                       double* /*scales*/) const {
    unsupported();
  }

  const Shape shape;

 private:
  [[noreturn]] static void unsupported() { throw std::logic_error("This design cannot do that."); }
};

}  // namespace specinit
