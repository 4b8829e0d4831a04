// LAPACK solves the tridiagonal problem. The reduction to it is done here, because LAPACK's own
// wakes the BLAS thread pool, which then spins against ours for a tenth of a second.
#include "eigen/small.hpp"

#include <optional>
#include <stdexcept>

#include "simd/vec.hpp"

namespace specinit {
namespace {

// Householder reduction Q^H H Q = T. Real and imaginary parts lie in separate planes, so that one
// set of real loops serves both fields.
template <int Parts>
class Reduction {
 public:
  Reduction(const double* matrix, int size, int stride)
      : diagonal(size),
        off_diagonal(size - 1),
        size_(size),
        stride_(padded<double>(size) | 8),
        plane_(stride_ * (size + 3)),
        entries_(Buffer<double>::zeros(Parts * plane_)),
        taus_(size) {
    // Below the matrix lie a row of zeros, which is the v before the first, and two of scratch.
    for (int i = 0; i < size; ++i)
      for (int j = 0; j < size; ++j)
        for (int p = 0; p < Parts; ++p)
          row(i)[p * plane_ + j] = matrix[(Index(i) * stride + j) * Parts + p];
    gain = gain_for(largest_magnitude(entries_.data(), Parts * plane_));
    for (Index i = 0; i < Parts * plane_; ++i) entries_[i] *= gain;
    for (int k = size - 1; k >= 0; --k) {
      if (k % 16 == 15) check_interrupt();
      eliminate(k);
    }
  }

  // Turns eigenvectors of T into those of H.
  Small restore(const Small& vectors) {
    Small restored(size_, vectors.columns, Parts);
    double* x = row(size_ + 1);
    for (int c = 0; c < vectors.columns; ++c) {
      if (c % 16 == 15) check_interrupt();
      for (int j = 0; j < size_; ++j) set(x, j, vectors.get(j, c));
      for (int k = 1; k < size_; ++k)
        add_multiple(-std::conj(taus_[k]) * dot(row(k), x, k), row(k), x, k);
      for (int j = 0; j < size_; ++j) restored.set(j, c, std::conj(get(x, j)));
    }
    return restored;
  }

  std::vector<double> diagonal, off_diagonal;
  double gain;

 private:
  double* row(int i) { return &entries_[i * stride_]; }
  Complex get(const double* x, int j) const { return {x[j], Parts == 2 ? x[plane_ + j] : 0}; }
  void set(double* x, int j, Complex value) const {
    x[j] = value.real();
    if (Parts == 2) x[plane_ + j] = value.imag();
  }

  // a^H b, where a is zero from `length` on.
  SPECINIT_INLINE Complex dot(const double* a, const double* b, int length) const {
    Vec<double> re = {}, im = {};
    for (int j = 0; j < length; j += lanes<double>) {
      re += load(a + j) * load(b + j);
      if constexpr (Parts == 2) {
        re += load(a + plane_ + j) * load(b + plane_ + j);
        im += load(a + j) * load(b + plane_ + j) - load(a + plane_ + j) * load(b + j);
      }
    }
    return {sum(re), Parts == 2 ? sum(im) : 0};
  }

  SPECINIT_INLINE void add_multiple(Complex factor, const double* x, double* y, int length) const {
    const Index plane = plane_;
    for (int j = 0; j < length; j += lanes<double>) {
      Vec<double> re = load(y + j) + factor.real() * load(x + j);
      if constexpr (Parts == 2) {
        re -= factor.imag() * load(x + plane + j);
        store(y + plane + j, load(y + plane + j) + factor.real() * load(x + plane + j) +
                                 factor.imag() * load(x + j));
      }
      store(y + j, re);
    }
  }

  // Clears column k above the off-diagonal with I - tau v v^H, which makes H -= v w^H + w v^H for
  // w = tau H v - (|tau|^2 / 2) (v^H H v) v. That update waits for the next step's pass over H.
  // Rows are the conjugates of columns, so v and w are kept conjugated too, v in row k.
  void eliminate(int k) {
    double *v = row(k), *w = row(size_ + 1);
    const double* last_v = row(k + 1);
    add_multiple(-std::conj(get(last_v, k)), w, v, k + 1);
    add_multiple(-std::conj(get(w, k)), last_v, v, k + 1);
    diagonal[k] = v[k];
    if (k == 0) return;

    for (int j = k; j < padded<double>(k + 1); ++j) set(v, j, 0);
    const Complex pivot = get(v, k - 1);
    const double beta = -std::copysign(std::sqrt(dot(v, v, k).real()), pivot.real());
    off_diagonal[k - 1] = beta;
    const bool negligible = std::abs(beta) < 1e-100;
    const Complex tau = taus_[k] = negligible ? 0 : (beta - std::conj(pivot)) / beta;
    const Complex scale = negligible ? 0 : 1.0 / (pivot - beta);
    for (int j = 0; j < k; ++j) set(v, j, scale * get(v, j));
    set(v, k - 1, 1);

    double* product = row(size_ + 2);
    for (int j = 0; j < k; j += strip * lanes<double>) update_and_multiply(k, j, w, product);
    for (int j = 0; j < k; ++j) set(w, j, std::conj(tau) * get(product, j));
    for (int j = k; j < padded<double>(k + 1); ++j) set(w, j, 0);
    add_multiple(-0.5 * tau * dot(v, w, k), v, w, k);
  }

  // On one strip of columns: the update that waits, and then the product with the new v.
  void update_and_multiply(int k, int first, const double* w, double* product) {
    const double *v = row(k), *last_v = row(k + 1);
    const Index plane = plane_, stride = stride_;
    Vec<double> along_v[strip][Parts], along_w[strip][Parts], sums[strip][Parts] = {};
    for (int s = 0; s < strip; ++s)
      for (int p = 0; p < Parts; ++p) {
        along_v[s][p] = load(last_v + p * plane + first + s * lanes<double>);
        along_w[s][p] = load(w + p * plane + first + s * lanes<double>);
      }
    // to += (re + i im) x
    const auto add = [](Vec<double>* to, double re, double im, const Vec<double>* x) {
      for (int p = 0; p < Parts; ++p) to[p] += re * x[p];
      if constexpr (Parts == 2) to[0] -= im * x[1], to[1] += im * x[0];
    };
    const Index im = (Parts - 1) * plane;
    double* at = row(0) + first;
    for (int i = 0; i < k; ++i, at += stride) {
      Vec<double> entries[strip][Parts];
      SPECINIT_UNROLL
      for (int s = 0; s < strip; ++s) {
        for (int p = 0; p < Parts; ++p) entries[s][p] = load(at + p * plane + s * lanes<double>);
        add(entries[s], -last_v[i], last_v[im + i], along_w[s]);
        add(entries[s], -w[i], w[im + i], along_v[s]);
        add(sums[s], v[i], v[im + i], entries[s]);
      }
      for (int s = 0; s < strip; ++s)
        for (int p = 0; p < Parts; ++p) store(at + p * plane + s * lanes<double>, entries[s][p]);
    }
    for (int s = 0; s < strip; ++s)
      for (int p = 0; p < Parts; ++p)
        store(product + p * plane + first + s * lanes<double>, sums[s][p]);
  }

  static constexpr int strip = Parts == 1 ? 8 / lanes<double> : 1;  // in SIMD vectors
  int size_;
  Index stride_, plane_;
  Buffer<double> entries_;
  std::vector<Complex> taus_;
};

// The last `count` of `found` pairs in LAPACK's layout: ascending, one vector after another.
RitzPairs descending(const double* values, const double* vectors, Index size, Index found,
                     int count) {
  RitzPairs top{std::vector<double>(count), Small(int(size), count, 1)};
  for (int c = 0; c < count; ++c) {
    top.values[c] = values[found - 1 - c];
    for (int i = 0; i < size; ++i) top.vectors.row(i)[c] = vectors[(found - 1 - c) * size + i];
  }
  return top;
}

// Bisection and inverse iteration. Either can fail where eigenvalues are equal to rounding.
std::optional<RitzPairs> by_bisection(std::vector<double> diagonal,
                                      std::vector<double> off_diagonal, int count) {
  Index size = diagonal.size(), first = size - count + 1, last = size, found = 0, failure = 0;
  std::vector<double> values(size), vectors(size * count), work(5 * size);
  std::vector<Index> integers(6 * size);
  double unused = 0, default_tolerance = 0;
  lapack_dstevx("V", "I", &size, diagonal.data(), off_diagonal.data(), &unused, &unused, &first,
                &last, &default_tolerance, &found, values.data(), vectors.data(), &size,
                work.data(), integers.data(), &integers[5 * size], &failure);
  if (failure != 0 || found != count) return std::nullopt;
  return descending(values.data(), vectors.data(), size, found, count);
}

RitzPairs by_divide_and_conquer(std::vector<double> diagonal, std::vector<double> off_diagonal,
                                int count) {
  Index size = diagonal.size(), failure = 0;
  Index work_size = 1 + 4 * size + size * size, integer_count = 3 + 5 * size;
  const Buffer<double> vectors(size * size), work(work_size);
  std::vector<Index> integers(integer_count);
  lapack_dstevd("V", &size, diagonal.data(), off_diagonal.data(), vectors.data(), &size,
                work.data(), &work_size, integers.data(), &integer_count, &failure);
  if (failure != 0) throw std::runtime_error("LAPACK failed on a tridiagonal eigenproblem.");
  return descending(diagonal.data(), vectors.data(), size, size, count);
}

}  // namespace

RitzPairs top_of_tridiagonal(std::vector<double> diagonal, std::vector<double> off_diagonal,
                             int count) {
  // Inverse iteration takes size * count^2 steps, and cannot be interrupted. By that count of
  // operations, not by a timing, this limit keeps it to a fraction of a second at a size of 2000.
  constexpr int most_by_bisection = 128;
  off_diagonal.resize(diagonal.size());
  if (count <= most_by_bisection)
    if (auto top = by_bisection(diagonal, off_diagonal, count)) return std::move(*top);
  return by_divide_and_conquer(diagonal, off_diagonal, count);
}

RitzPairs top_of_hermitian(const double* matrix, int size, int stride, int parts, int count) {
  RitzPairs top;
  with_constant<2>(parts, [&](auto field) {
    Reduction<field> reduction(matrix, size, stride);
    top = top_of_tridiagonal(reduction.diagonal, reduction.off_diagonal, count);
    top.vectors = reduction.restore(top.vectors);
    for (double& value : top.values) value /= reduction.gain;
  });
  return top;
}

}  // namespace specinit
