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

RowSums RunMap::apply(const Index* rows, int count, double* values, int width) const {
  RowSums sums;
  for (int first = 0, last; first < count; first = last) {
    last = std::min(count, first + longest_run);
    while (rows[last - 1] - rows[first] != last - 1 - first) --last;
    sums += apply_run(rows[first], last - first, values + first * width, width);
  }
  return sums;
}

template <class Real>
RowSums RunMap::apply_to_array(Index first, Index count, Real* values, int width) const {
  RowSums sums;
  thread_local std::vector<double> wide;
  wide.resize(longest_run * width);
  for (Index at = 0; at < count; at += longest_run, values += longest_run * width) {
    const int run = int(std::min<Index>(longest_run, count - at));
    if constexpr (std::is_same_v<Real, double>) {
      sums += apply_run(first + at, run, values, width);
    } else {
      std::copy_n(values, run * width, wide.data());
      sums += apply_run(first + at, run, wide.data(), width);
      std::copy_n(wide.data(), run * width, values);
    }
  }
  return sums;
}

template RowSums RunMap::apply_to_array(Index, Index, float*, int) const;
template RowSums RunMap::apply_to_array(Index, Index, double*, int) const;

RowSums Weighting::apply_run(Index first, int count, double* values, int width) const {
  return weigh([&](int i) { return weights_[first + i]; }, count, values, width);
}

RowSums Loss::apply_run(Index first, int count, double* u, int row_width) const {
  double slope[longest_run], loss = 0, misfit = 0;
  const double *y = terms_.targets + first, smoothing = terms_.smoothing, offset = terms_.offset;
  const double ceiling = terms_.ceiling;
  for (int i = 0; i < count; ++i) slope[i] = 1;
  if (terms_.weights) std::copy_n(terms_.weights + first, count, slope);
  if (terms_.origin)
    for (int i = 0; i < count * row_width; ++i) u[i] += terms_.origin[first * row_width + i];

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
      const double shift = offset + (y[i] > 0 ? smoothing * y[i] : 0), target = y[i] + shift;
      const bool counts = (slope[i] > 0) & ((y[i] < ceiling) | (s[i] < y[i]));
      const double found = std::sqrt(s[i] + shift + 1e-290);
      const double miss = counts ? found - std::sqrt(target > 0 ? target : 0) : 0;
      loss += 0.5 * slope[i] * miss * miss;
      misfit += counts ? (s[i] - y[i]) * (s[i] - y[i]) : 0;
      slope[i] *= miss / found;
    }
  } else {
#pragma omp simd reduction(+ : loss, misfit)
    for (int i = 0; i < count; ++i) {
      const double miss = slope[i] > 0 ? s[i] - y[i] : 0;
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

RowSums Channel::apply_run(Index first, int count, double* u, int row_width) const {
  const double *b = terms_.amplitudes + first, *scales = terms_.scales + first;
  double *prior = terms_.prior + first * row_width,
         *posterior = terms_.posterior + first * row_width;
  const double of_z = terms_.mix[0], of_posterior = terms_.mix[1], of_prior = terms_.mix[2];
  const double prior_variance = terms_.variance, precision = row_width / prior_variance;
  double variance = 0, misfit = 0;
  with_constant<2>(row_width, [&](auto width) {
    double own_variance = 0, own_misfit = 0;
#pragma omp simd reduction(+ : own_variance, own_misfit)
    for (int i = 0; i < count; ++i) {
      const int re = i * width, im = re + width - 1;
      const double z_re = scales[i] * u[re], z_im = width == 2 ? scales[i] * u[im] : 0;
      const double p_re = of_z * z_re + of_posterior * posterior[re] + of_prior * prior[re];
      const double p_im =
          width == 2 ? of_z * z_im + of_posterior * posterior[im] + of_prior * prior[im] : 0;
      const double miss = std::sqrt(z_re * z_re + z_im * z_im) - b[i];
      const double size = std::sqrt(p_re * p_re + p_im * p_im + 1e-290),
                   k = precision * std::abs(b[i]) * size;
      const bool known = b[i] >= 0;
      const double mean = known ? b[i] * (width == 1 ? mean_sign(k) : mean_cosine(k)) : size;
      own_misfit += known ? miss * miss : 0;
      own_variance += known ? b[i] * b[i] - mean * mean : prior_variance;
      const double gain = mean / size;
      if (width == 2)
        prior[im] = p_im, posterior[im] = gain * p_im, u[im] = scales[i] * gain * p_im;
      prior[re] = p_re, posterior[re] = gain * p_re, u[re] = scales[i] * gain * p_re;
    }
    variance = own_variance, misfit = own_misfit;
  });
  return {variance, misfit};
}

}  // namespace specinit
