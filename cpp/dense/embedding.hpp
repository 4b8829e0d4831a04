// Complex products with A as real ones.
//
// With a and v interleaved, Re(a v) = a . conj(v) and Im(a v) = a . (i conj(v)). In the other
// direction, sum conj(a) w = conj(P) + i conj(Q), where P = sum Re(w) a and Q = sum Im(w) a.
#pragma once

#include "base/design.hpp"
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

// Multiplies each row's projections u_i by weight_of(i), and returns sum |z_i| |u_i|^2. That is
// the size of the product where nothing cancels, with which its rounding error grows.
template <class WeightOf>
RowSums weigh(WeightOf&& weight_of, int count, double* values, int width) {
  double size = 0;
  with_constant<5>(width, [&](auto known) {
    const int columns = known < 5 ? known : width;
    for (int i = 0; i < count; ++i) {
      const double weight = weight_of(i);
      double row = 0;
      for (int c = 0; c < columns; ++c) {
        const double u = values[i * columns + c];
        values[i * columns + c] = weight * u;
        row += weight * u * u;
      }
      size += std::abs(row);
    }
  });
  return {size, 0};
}

// The middle of a sweep: the map, or else the weights.
inline RowSums map_or_weigh(const Sweep& job, const Index* rows, int count, double* values,
                            int width) {
  if (job.map) return job.map->apply(rows, count, values, width);
  return weigh([&](int i) { return job.weights[rows[i]]; }, count, values, width);
}

}  // namespace specinit
