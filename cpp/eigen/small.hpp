// The small dense eigenproblems at the heart of each iterative solver.
#pragma once

#include <complex>
#include <vector>

#include "base/runtime.hpp"

namespace specinit {

using Complex = std::complex<double>;

// A small row-major matrix, real (parts = 1) or complex (parts = 2).
struct Small {
  int rows = 0, columns = 0, parts = 1;
  std::vector<double> values;

  Small() = default;
  Small(int rows, int columns, int parts)
      : rows(rows), columns(columns), parts(parts), values(Index(rows) * columns * parts) {}

  double* row(int i) { return values.data() + Index(i) * columns * parts; }
  const double* row(int i) const { return values.data() + Index(i) * columns * parts; }
  Complex get(int i, int j) const {
    return {row(i)[j * parts], parts == 2 ? row(i)[2 * j + 1] : 0};
  }
  void set(int i, int j, Complex value) {
    row(i)[j * parts] = value.real();
    if (parts == 2) row(i)[2 * j + 1] = value.imag();
  }
};

// Descending eigenvalues, with one eigenvector in each column.
struct RitzPairs {
  std::vector<double> values;
  Small vectors;
};

// LAPACK's routines, which the caller of this library supplies. Integers are 64-bit and start at
// zero, which suits a little-endian LAPACK of either integer width.
using Dstevx = void(const char*, const char*, Index*, double*, double*, double*, double*, Index*,
                    Index*, double*, Index*, double*, double*, Index*, double*, Index*, Index*,
                    Index*);
using Dstevd = void(const char*, Index*, double*, double*, double*, Index*, double*, Index*, Index*,
                    Index*, Index*);
inline Dstevx* lapack_dstevx = nullptr;
inline Dstevd* lapack_dstevd = nullptr;

// The algebraically largest eigenpairs of a real symmetric tridiagonal matrix.
RitzPairs top_of_tridiagonal(std::vector<double> diagonal, std::vector<double> off_diagonal,
                             int count);

// The same for a Hermitian matrix, stored in full with `stride` entries from row to row.
RitzPairs top_of_hermitian(const double* matrix, int size, int stride, int parts, int count);

}  // namespace specinit
