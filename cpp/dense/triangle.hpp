// Sharing out the lower triangle of sum z_i a_i a_i^H, however a panel of rows is multiplied.
//
// A Panel is made from a source of rows and the number of workers that share its packing. It has
//   select(cursor, weights)   chooses up to depth() rows, and is false when none are left
//   pack()                    copies them into the form that it multiplies
//   size()                    about the norm of their sum with weights |z|
//   upcoming(cursor)          the rows to prefetch meanwhile
//   extent()                  the side of the whole triangle
//   square_side()             a side that suits the caches: a multiple of `unit`
//   add_square(...)           adds what lies in one such square
#pragma once

#include <numeric>
#include <vector>

#include "dense/rows.hpp"

namespace specinit {

constexpr Index level1_bytes = 32 << 10, level2_bytes = vector_bytes == 64 ? 480 << 10 : 192 << 10;

// to[0 .. count) += scale * v, for at most the lanes of v.
template <class V>
SPECINIT_INLINE void add_to_total(double* to, V v, double scale, Index count) {
  constexpr int size = sizeof v / sizeof v[0];
  if (count >= size) {
    for (int i = 0; i < size; ++i) to[i] += scale * v[i];
  } else {
    for (int i = 0; i < count; ++i) to[i] += scale * v[i];
  }
}

// Calls body(column, vectors) for tiles of up to Most vectors of Lanes, from `column` to `right`.
template <int Most, int Lanes, class Body>
SPECINIT_INLINE void for_each_tile(Index column, Index right, Body&& body) {
  while (column < right) {
    const Index rest = ceil_div(right - column, Lanes);
    // Two tiles of two vectors beat one of three and one of one.
    const int vectors = rest == Most + 1 ? 2 : int(std::min<Index>(rest, Most));
    with_constant<Most>(vectors, [&](auto known) { body(column, known); });
    column += vectors * Lanes;
  }
}

// Small n: workers take different rows.
template <class Panel, class Source>
double add_by_rows(const Source& source, const double* weights, double work_per_row, int workers,
                   double* total) {
  const Index size = source.shape.columns * source.shape.length();
  std::vector<Panel> panels;
  std::vector<Buffer<double>> totals;
  std::vector<double> sizes(workers);
  panels.reserve(workers);
  for (int w = 0; w < workers; ++w) {
    panels.emplace_back(source, 1);
    totals.push_back(Buffer<double>::zeros(w > 0 ? size : 0));
  }
  split_rows(workers, source.shape.rows, weights, work_per_row, [&](int worker, RowCursor cursor) {
    Panel& panel = panels[worker];
    double* to = worker > 0 ? totals[worker].data() : total;
    const Index n = panel.extent(), side = panel.square_side();
    double share = 0;
    while (panel.select(cursor, weights)) {
      panel.pack();
      share += panel.size();
      auto lookahead = panel.upcoming(cursor);
      for (Index left = 0; left < n; left += side)
        for (Index top = left; top < n; top += side)
          panel.add_square(top, left, side, to, lookahead);
    }
    sizes[worker] += share;
  });
  for (int w = 1; w < workers; ++w)
    for (Index i = 0; i < size; ++i) total[i] += totals[w][i];
  return std::accumulate(sizes.begin(), sizes.end(), 0.0);
}

// Large n: workers take different squares of the total, so memory does not grow with their number.
template <class Panel, class Source>
double add_by_squares(const Source& source, const double* weights, double work_per_row, int workers,
                      double* total) {
  Panel panel(source, workers);
  const Index n = panel.extent(), rows = source.shape.rows;
  const auto count = [&](Index side) { return ceil_div(n, side); };
  Index side = panel.square_side();
  while (side > Panel::unit && count(side) * count(side) < 16 * workers) side -= Panel::unit;
  // A task is a run of squares along the same rows, so that workers do not pull neighbouring cache
  // lines of the total from each other. The shortest come last, where they even out the workers.
  struct Run {
    Index top, first, last;
  };
  std::vector<Run> runs;
  const Index longest = side * ceil_div(count(side) * count(side), 4 * workers);
  for (Index top = (count(side) - 1) * side; top >= 0; top -= side)
    for (Index first = 0; first <= top; first += longest)
      runs.push_back({top, first, std::min(first + longest, top + side)});
  const double work_per_run = panel.depth() * work_per_row / runs.size();

  RowCursor cursor(weights, 0, rows, rows, 0);
  double size = 0;
  while (panel.select(cursor, weights)) {
    panel.pack();
    size += panel.size();
    share_tasks(workers, runs.size(), work_per_run, [&](Index task, int) {
      decltype(panel.upcoming(cursor)) none;
      for (Index left = runs[task].first; left < runs[task].last; left += side)
        panel.add_square(runs[task].top, left, side, total, none);
    });
    check_interrupt();
  }
  return size;
}

// Adds to the lower triangle of `total`, and returns the sum of the panels' sizes.
template <class Panel, class Source>
double add_triangle(const Source& source, const double* weights, double work_per_row,
                    double* total) {
  // Up to this size each worker keeps a total of its own.
  constexpr Index most_private_bytes = 3 << 20;
  const Index rows = source.shape.rows, length = source.shape.length();
  if (rows == 0) return 0;
  const int workers = threads_for(rows * work_per_row);
  const Index total_bytes = source.shape.columns * length * sizeof(double);
  if (total_bytes <= most_private_bytes && (workers == 1 || rows >= workers * length / 2))
    return add_by_rows<Panel>(source, weights, work_per_row, workers, total);
  return add_by_squares<Panel>(source, weights, work_per_row, workers, total);
}

}  // namespace specinit
