// Complex products with A as real ones.
//
// With a and v interleaved, Re(a v) = a . conj(v) and Im(a v) = a . (i conj(v)). In the other
// direction, sum conj(a) w = conj(P) + i conj(Q), where P = sum Re(w) a and Q = sum Im(w) a.
#pragma once

#include "dense/design.hpp"
#include "simd/vec.hpp"

namespace specinit {

// Where entry j of real vector c is kept.
struct Layout {
  Index per_vector, per_entry;
  Index operator()(Index c, Index j) const { return c * per_vector + j * per_entry; }
};

template <class Real>
void embed_vectors(Shape shape, const double* vectors, int block, double gain, Layout at,
                   Real* to) {
  const Index length = shape.length();
  for (int c = 0; c < block; ++c, vectors += length) {
    if (shape.parts == 1) {
      for (Index j = 0; j < length; ++j) to[at(c, j)] = Real(gain * vectors[j]);
      continue;
    }
    for (Index j = 0; j < length; j += 2) {
      const Real re = Real(gain * vectors[j]), im = Real(gain * vectors[j + 1]);
      to[at(2 * c, j)] = re, to[at(2 * c, j + 1)] = -im;
      to[at(2 * c + 1, j)] = im, to[at(2 * c + 1, j + 1)] = re;
    }
  }
}

template <class Real>
void add_embedded(Shape shape, const Real* sums, int block, double scale, Layout at, double* out) {
  const Index length = shape.length();
  for (int c = 0; c < block; ++c, out += length) {
    if (shape.parts == 1) {
      for (Index j = 0; j < length; ++j) out[j] += scale * sums[at(c, j)];
      continue;
    }
    for (Index j = 0; j < length; j += 2) {
      out[j] += scale * (double(sums[at(2 * c, j)]) + sums[at(2 * c + 1, j + 1)]);
      out[j + 1] += scale * (double(sums[at(2 * c + 1, j)]) - sums[at(2 * c, j + 1)]);
    }
  }
}

inline void scale_rows(const double* scales, const Index* rows, int count, double* values,
                       int width) {
  if (!scales) return;
  with_constant<5>(width, [&](auto known) {
    const int columns = known < 5 ? known : width;
    for (int i = 0; i < count; ++i) {
      const double scale = scales[rows[i]];
      for (int c = 0; c < columns; ++c) values[i * columns + c] *= scale;
    }
  });
}

// The middle of a sweep: the map, then the weights.
inline Tally map_and_weigh(const Sweep& job, const Index* rows, int count, double* values,
                           int width) {
  const Tally share = job.map ? job.map->apply(rows, count, values, width) : Tally();
  scale_rows(job.weights, rows, count, values, width);
  return share;
}

}  // namespace specinit
