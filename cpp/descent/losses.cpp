#include "descent/losses.hpp"

#include <vector>

#include "dense/embedding.hpp"
#include "simd/vec.hpp"

namespace specinit {
namespace {

// Calls body(width), with a width of 1 or 2 known to the compiler.
template <class Body>
SPECINIT_INLINE void with_width(int width, Body&& body) {
  if (width <= 2) return with_constant<2>(width, body);
  body(width);
}

// The mean of cos(phase) under a density proportional to exp(k cos(phase)), which is I1(k) / I0(k).
// Perron's continued fraction converges quickly for every k.
SPECINIT_INLINE double mean_cosine(double k) {
  k = std::min(k, 1e12);
  double numerator = 0, denominator = 1;
  SPECINIT_UNROLL
  for (int j = 10; j > 0; --j) {
    const double next = (2 + j + 2 * k) * denominator - numerator;
    numerator = (2 * j + 1) * k * denominator, denominator = next;
  }
  return k * denominator / ((2 + k) * denominator - numerator);
}

// The same for a phase that is 0 or pi: tanh(k), by Lambert's continued fraction.
SPECINIT_INLINE double mean_sign(double k) {
  k = std::min(k, 12.0);
  double numerator = 0, denominator = 1;
  SPECINIT_UNROLL
  for (int j = 16; j > 0; --j) {
    const double next = (2 * j + 1) * denominator + numerator;
    numerator = k * k * denominator, denominator = next;
  }
  return std::min(1.0, k * denominator / (denominator + numerator));
}

}  // namespace

Tally RunMap::apply(const Index* rows, int count, double* values, int width) const {
  Tally tally;
  for (int first = 0, last; first < count; first = last) {
    last = std::min(count, first + longest_run);
    while (rows[last - 1] - rows[first] != last - 1 - first) --last;
    tally += apply_run(rows[first], last - first, values + first * width, width);
  }
  return tally;
}

template <class Real>
Tally RunMap::apply_to_array(Index first, Index count, Real* values, int width) const {
  Tally tally;
  thread_local std::vector<double> wide;
  wide.resize(longest_run * width);
  for (Index at = 0; at < count; at += longest_run, values += longest_run * width) {
    const int run = int(std::min<Index>(longest_run, count - at));
    if constexpr (std::is_same_v<Real, double>) {
      tally += apply_run(first + at, run, values, width);
    } else {
      std::copy_n(values, run * width, wide.data());
      tally += apply_run(first + at, run, wide.data(), width);
      std::copy_n(wide.data(), run * width, values);
    }
  }
  return tally;
}

template Tally RunMap::apply_to_array(Index, Index, float*, int) const;
template Tally RunMap::apply_to_array(Index, Index, double*, int) const;

Tally Weighting::apply_run(Index first, int count, double* values, int width) const {
  return weigh([&](int i) { return weights_[first + i]; }, count, values, width);
}

Tally Loss::apply_run(Index first, int count, double* u, int row_width) const {
  double slope[longest_run], loss = 0, misfit = 0;
  const double *y = terms_.targets + first, smoothing = terms_.smoothing, least = terms_.floor;
  for (int i = 0; i < count; ++i) slope[i] = 1;
  if (terms_.weights) std::copy_n(terms_.weights + first, count, slope);
  if (terms_.offsets)
    for (int i = 0; i < count * row_width; ++i) u[i] += terms_.offsets[first * row_width + i];

  double s[longest_run];
  with_width(row_width, [&](auto width) {
    for (int i = 0; i < count; ++i) {
      double intensity = 0;
      for (int c = 0; c < width; ++c) intensity += u[i * width + c] * u[i * width + c];
      s[i] = intensity;
    }
  });
  if (terms_.amplitude) {
#pragma omp simd reduction(+ : loss, misfit)
    for (int i = 0; i < count; ++i) {
      const double floor = least + (y[i] > 0 ? smoothing * y[i] : 0), target = y[i] + floor;
      const double found = std::sqrt(s[i] + floor + 1e-290),
                   miss = found - std::sqrt(target > 0 ? target : 0);
      loss += 0.5 * slope[i] * miss * miss;
      misfit += (s[i] - y[i]) * (s[i] - y[i]);
      slope[i] *= miss / found;
    }
  } else {
#pragma omp simd reduction(+ : loss, misfit)
    for (int i = 0; i < count; ++i) {
      const double miss = s[i] - y[i];
      loss += 0.25 * slope[i] * miss * miss;
      misfit += miss * miss;
      slope[i] *= miss;
    }
  }
  with_width(row_width, [&](auto width) {
    for (int i = 0; i < count; ++i)
      for (int c = 0; c < width; ++c) u[i * width + c] *= slope[i];
  });
  return {loss, misfit};
}

Tally Channel::apply_run(Index first, int count, double* u, int row_width) const {
  const double *b = terms_.amplitudes + first, *scales = terms_.scales + first;
  double *prior = terms_.prior + first * row_width,
         *posterior = terms_.posterior + first * row_width;
  const double fresh = terms_.mix[0], back = terms_.mix[1], kept = terms_.mix[2];
  const double sharpness = row_width / terms_.variance;
  double variance = 0, misfit = 0;
  with_constant<2>(row_width, [&](auto width) {
    double own_variance = 0, own_misfit = 0;
#pragma omp simd reduction(+ : own_variance, own_misfit)
    for (int i = 0; i < count; ++i) {
      const int re = i * width, im = re + width - 1;
      const double z_re = scales[i] * u[re], z_im = width == 2 ? scales[i] * u[im] : 0;
      const double p_re = fresh * z_re + back * posterior[re] + kept * prior[re];
      const double p_im = width == 2 ? fresh * z_im + back * posterior[im] + kept * prior[im] : 0;
      const double miss = std::sqrt(z_re * z_re + z_im * z_im) - b[i];
      const double size = std::sqrt(p_re * p_re + p_im * p_im + 1e-290),
                   k = sharpness * b[i] * size;
      const double mean = b[i] * (width == 1 ? mean_sign(k) : mean_cosine(k));
      own_misfit += miss * miss;
      own_variance += b[i] * b[i] - mean * mean;
      if (width == 2)
        prior[im] = p_im, posterior[im] = p_im * mean / size, u[im] = scales[i] * posterior[im];
      prior[re] = p_re, posterior[re] = p_re * mean / size, u[re] = scales[i] * posterior[re];
    }
    variance = own_variance, misfit = own_misfit;
  });
  return {variance, misfit};
}

}  // namespace specinit
