// Sources of dense rows: all that the product and the accumulation know about a matrix.
#pragma once

#include <optional>

#include "dense/design.hpp"
#include "dense/lookahead.hpp"
#include "dense/schedule.hpp"

namespace specinit {

constexpr Index panel_bytes = 128 << 10;

template <class Stored>
class Rows {
 public:
  explicit Rows(Shape shape) : shape(shape) {}
  virtual ~Rows() = default;

  // Points `rows` at the listed ones (ascending), building them in
  // `scratch` unless they are stored as they stand.
  virtual void fetch(const Index* which, int count, Stored* scratch, const Stored** rows) const = 0;

  virtual bool in_place() const { return false; }
  // Fetching fewer rows than this at a time would be slow.
  virtual int least_panel() const { return 1; }

  // An odd number of cache lines keeps the rows of a panel in different cache sets.
  Index scratch_stride() const {
    return padded<Stored>(shape.length()) | Index(cache_line / sizeof(Stored));
  }
  Index scratch_size(int count) const { return in_place() ? 0 : count * scratch_stride(); }

  // How many rows to work on at a time, so that they stay in cache.
  int panel_rows() const {
    const Index fitting = panel_bytes / (shape.length() * sizeof(Stored)) / 4 * 4;
    const Index wanted = std::max<Index>(std::clamp<Index>(fitting, 8, 64), least_panel());
    // Very long rows must not turn the scratch panel into a copy of the matrix.
    return int(in_place() ? wanted : std::min(wanted, 1 + shape.rows / 16));
  }

  const Shape shape;
  const double* row_scales = nullptr;  // if given, each stored row stands for this multiple of it
};

// Calls body(which, rows, count, lookahead) for each panel, with the next panel ready to prefetch.
template <class Stored, class Body>
void read_panels(const Rows<Stored>& source, RowCursor cursor, int panel, Stored* scratch,
                 Body&& body) {
  Index which[2][most_panel_rows];
  const Stored* rows[2][most_panel_rows];
  int count = cursor.take(which[0], panel);
  for (int now = 0; count > 0; now = 1 - now) {
    const int next_count = cursor.take(which[1 - now], panel);
    source.fetch(which[now], count, scratch, rows[now]);
    Lookahead<Stored> lookahead;
    if (source.in_place()) {
      source.fetch(which[1 - now], next_count, nullptr, rows[1 - now]);
      lookahead = {rows[1 - now], next_count, source.shape.length()};
    }
    body(which[now], rows[now], count, lookahead);
    count = next_count;
  }
}

template <class Real>
std::unique_ptr<Rows<Real>> array_rows(Shape shape, const Real* data, Index row_stride,
                                       Index column_stride);

// An array of 8-bit integers, as they are or widened to double precision.
template <class Real, class Byte>
std::unique_ptr<Rows<Real>> byte_rows(Shape shape, const Byte* data, Index row_stride,
                                      Index column_stride);

template <class Real>
std::unique_ptr<Rows<Real>> gaussian_rows(Shape shape, Stream stream, std::uint64_t first_row,
                                          const double* first_column);

template <class Real>
void square_rows(const Rows<Real>& source, const SquaredNorms& job);

template <class Stored>
RowSums sweep_rows(const Rows<Stored>& source, const Sweep& job);

template <class Real>
double accumulate_rows(const Rows<Real>& source, const double* weights, double* total);

// The same, unless neither the entries nor the weights take few enough values to gain from it.
template <class Byte>
std::optional<double> accumulate_bytes(const Rows<Byte>& rows, const double* weights,
                                       double* total);

template <class Real>
void compact_rows(const Rows<Real>& source, const double* weights, std::int16_t* entries,
                  double* scales);

}  // namespace specinit
