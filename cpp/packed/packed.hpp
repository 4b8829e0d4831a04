// A dense matrix packed as 16-bit integers, for products with many vectors at once.
//
// Such products are bound by arithmetic, and the processor multiplies twice as many 16-bit integers
// as floats. Every run of `depth` entries, in a row or in a vector, is scaled to a norm below 2^15.
// By Cauchy and Schwarz no 32-bit sum can then overflow. The relative error is about 2e-4.
#pragma once

#include <cstdint>
#include <vector>

#include "base/design.hpp"
#include "descent/losses.hpp"

namespace specinit {

// The matrix diag(factors) M, for the rows of M in `values`, or the conjugate transpose of that.
class PackedMatrix {
 public:
  PackedMatrix(Shape shape, const float* values, const double* factors, bool adjoint);

  // Room for the products of some real vectors. A complex vector is two of them.
  struct Workspace {
    Workspace(const PackedMatrix& matrix, int vectors);
    Buffer<std::int16_t> inputs;
    Buffer<float> embedded, outputs;
    std::vector<double> units;
  };

  // Takes the signal with this number, whose entries have `parts` reals.
  void put(Workspace& space, int signal, int parts, const double* values) const;
  void multiply(Workspace& space, int vectors) const;
  void get(const Workspace& space, int signal, int parts, double* values) const;

  const Shape shape;

 private:
  Index stride_, height_;  // the length of a row, and the number of rows, with their padding
  Buffer<std::int16_t> entries_;
  Buffer<double> before_, after_;  // factors for the entries of a vector, and of its product
};

// One sweep for each of many signals: out = A^H map(A vector).
struct BlockSweep {
  Index signals;
  int parts;                  // of a signal's entries, and of its projections
  const double* vectors;      // one after another
  const RunMap* const* maps;  // one for each signal. If null, `out` gets the projections
  RowSums* sums;
  double* out;
};

class PackedDesign {
 public:
  PackedDesign(Shape shape, const float* values, const double* factors)
      : shape(shape),
        forward_(shape, values, factors, false),
        adjoint_(shape, values, factors, true) {}

  // Threads share out the signals, so no result depends on their number.
  void sweep(const BlockSweep& job) const;

  const Shape shape;

 private:
  PackedMatrix forward_, adjoint_;
};

}  // namespace specinit
