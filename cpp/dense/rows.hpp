// Sources of dense rows: all that the product and the accumulation know about a matrix.
#pragma once

#include "dense/design.hpp"

namespace specinit {

constexpr int most_panel_rows = 384;

template <class Stored>
class Rows {
 public:
  explicit Rows(Shape shape) : shape(shape) {}
  virtual ~Rows() = default;

  // Points `rows` at the listed ones (ascending, at most most_panel_rows), building them in
  // `scratch` unless they are stored as they stand.
  virtual void fetch(const Index* which, int count, Stored* scratch, const Stored** rows) const = 0;

  virtual bool in_place() const { return false; }
  // Fetching fewer rows than this at a time would be slow.
  virtual int least_panel() const { return 1; }

  // An odd number of cache lines keeps the rows of a panel in different cache sets.
  Index scratch_stride() const {
    return padded<Stored>(shape.length()) | Index(cache_line / sizeof(Stored));
  }
  virtual Index scratch_size(int count) const { return in_place() ? 0 : count * scratch_stride(); }

  const Shape shape;
};

template <class Real>
std::unique_ptr<Rows<Real>> array_rows(Shape shape, const Real* data, Index row_stride,
                                       Index column_stride);

template <class Real>
std::unique_ptr<Rows<Real>> gaussian_rows(Shape shape, Stream stream, std::uint64_t first_row);

// The squared magnitudes of `source`, in double precision so that they cannot overflow.
template <class Real>
std::unique_ptr<Rows<double>> squared_rows(const Rows<Real>& source);

template <class Stored>
double sweep_rows(const Rows<Stored>& source, const Sweep& job);

template <class Real>
void accumulate_rows(const Rows<Real>& source, const double* weights, double* total);

}  // namespace specinit
