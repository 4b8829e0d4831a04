#include "dense/panel.hpp"

namespace specinit {
namespace {

constexpr int most_width = 4;

// Rows in a tile of dot_panel, and SIMD vectors in one of add_panel: as many as fit the registers.
template <int Width>
constexpr int tile_span = vector_registers == 32 || Width <= 2 ? 4 : 2;

// Each of the two products prefetches half as many lines as it reads.
template <class Stored, int Span>
constexpr int lines_ahead =
    ceil_div(Span * lanes<Arithmetic<Stored>> * sizeof(Stored), 2 * cache_line);

template <int Width, class Stored, class Real>
void dot_tiles(const Stored* const* rows, int count, Index length, const Real* const* vectors,
               double* products, int stride, Lookahead<Stored>& shared) {
  constexpr int span = tile_span<Width>, cells = span * Width;
  Lookahead<Stored> lookahead = shared;
  for (int first = 0; first < count; first += span) {
    const Stored* row[span];
    for (int r = 0; r < span; ++r) row[r] = rows[std::min(first + r, count - 1)];
    Vec<Real> sums[cells] = {};
    const auto add = [&](Index at, auto&& read) __attribute__((always_inline)) {
      Vec<Real> entries[span];
      SPECINIT_UNROLL
      for (int r = 0; r < span; ++r) entries[r] = read(row[r] + at);
      SPECINIT_UNROLL
      for (int c = 0; c < Width; ++c) {
        const Vec<Real> v = load(vectors[c] + at);
        SPECINIT_UNROLL
        for (int r = 0; r < span; ++r) sums[r * Width + c] += entries[r] * v;
      }
      lookahead.template step<lines_ahead<Stored, span>>();
    };
    Index at = 0;
    for (; at + lanes<Real> <= length; at += lanes<Real>)
      add(at, [](const Stored* from) { return load(from); });
    if (at < length)
      add(at, [&](const Stored* from) { return load_first(from, int(length - at)); });

    constexpr int group = std::min(cells, lanes<Real>);
    Real totals[cells + lanes<Real>];
    SPECINIT_UNROLL
    for (int i = 0; i < cells; i += group) {
      Vec<Real> part[group];
      SPECINIT_UNROLL
      for (int j = 0; j < group; ++j) part[j] = sums[std::min(i + j, cells - 1)];
      store(totals + i, lane_sums<group>(part));
    }
    for (int r = 0; r < std::min(span, count - first); ++r)
      for (int c = 0; c < Width; ++c) products[(first + r) * stride + c] = totals[r * Width + c];
  }
  shared = lookahead;
}

// One tile of Span SIMD vectors, the last of which holds `tail` values if Ragged.
template <int Width, int Span, bool Ragged, class Stored, class Real>
SPECINIT_INLINE void add_tile(const Stored* const* rows, int count, Index at, int tail,
                              const Real* factors, int stride, Real* const* vectors,
                              Lookahead<Stored>& lookahead) {
  Vec<Real> sums[Width][Span] = {};
  for (int i = 0; i < count; ++i, factors += stride) {
    Vec<Real> entries[Span];
    SPECINIT_UNROLL
    for (int v = 0; v < Span; ++v) {
      const Stored* from = rows[i] + at + v * lanes<Real>;
      entries[v] = Ragged && v == Span - 1 ? load_first(from, tail) : load(from);
    }
    SPECINIT_UNROLL
    for (int c = 0; c < Width; ++c) {
      SPECINIT_UNROLL
      for (int v = 0; v < Span; ++v) sums[c][v] += factors[c] * entries[v];
    }
    lookahead.template step<lines_ahead<Stored, Span>>();
  }
  SPECINIT_UNROLL
  for (int c = 0; c < Width; ++c) {
    Real* to = vectors[c] + at;
    SPECINIT_UNROLL
    for (int v = 0; v < Span; ++v, to += lanes<Real>) store(to, load(to) + sums[c][v]);
  }
}

template <int Width, class Stored, class Real>
void add_tiles(const Stored* const* rows, int count, Index length, const Real* factors, int stride,
               Real* const* vectors, Lookahead<Stored>& shared) {
  constexpr int span = tile_span<Width>, step = span * lanes<Real>;
  Lookahead<Stored> lookahead = shared;
  Index at = 0;
  for (; at + step <= length; at += step)
    add_tile<Width, span, false>(rows, count, at, 0, factors, stride, vectors, lookahead);
  shared = lookahead;
  if (at < length)
    with_constant<span>(int(ceil_div(length - at, lanes<Real>)), [&](auto rest) {
      const int tail = int(length - at) - (rest - 1) * lanes<Real>;
      add_tile<Width, rest, true>(rows, count, at, tail, factors, stride, vectors, shared);
    });
}

}  // namespace

template <class Stored>
void dot_panel(const Stored* const* rows, int count, Index length,
               const Arithmetic<Stored>* const* vectors, int width, double* products,
               Lookahead<Stored>& lookahead) {
  for (int c = 0; c < width; c += most_width)
    with_constant<most_width>(width - c, [&](auto tile_width) {
      dot_tiles<tile_width>(rows, count, length, vectors + c, products + c, width, lookahead);
    });
}

template <class Stored>
void add_panel(const Stored* const* rows, int count, Index length,
               const Arithmetic<Stored>* factors, int width, Arithmetic<Stored>* const* vectors,
               Lookahead<Stored>& lookahead) {
  for (int c = 0; c < width; c += most_width)
    with_constant<most_width>(width - c, [&](auto tile_width) {
      add_tiles<tile_width>(rows, count, length, factors + c, width, vectors + c, lookahead);
    });
}

#define SPECINIT_PANELS(Stored)                                                                    \
  template void dot_panel(const Stored* const*, int, Index, const Arithmetic<Stored>* const*, int, \
                          double*, Lookahead<Stored>&);                                            \
  template void add_panel(const Stored* const*, int, Index, const Arithmetic<Stored>*, int,        \
                          Arithmetic<Stored>* const*, Lookahead<Stored>&);
SPECINIT_PANELS(float)
SPECINIT_PANELS(double)
SPECINIT_PANELS(std::int16_t)

}  // namespace specinit
