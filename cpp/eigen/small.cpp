// LAPACK solves the tridiagonal problem. The reduction to it is done here, because LAPACK's own
// wakes the BLAS thread pool, which then spins against ours for a tenth of a second.
#include "eigen/small.hpp"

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
        plane_(stride_ * (size + 1)),
        entries_(Buffer<double>::zeros(Parts * plane_)),
        taus_(size) {
    for (int i = 0; i < size; ++i)
      for (int j = 0; j < size; ++j)
        for (int p = 0; p < Parts; ++p)
          row(i)[p * plane_ + j] = matrix[(Index(i) * stride + j) * Parts + p];
    gain = gain_for(largest_magnitude(entries_.data(), Parts * plane_));
    for (Index i = 0; i < Parts * plane_; ++i) entries_[i] *= gain;
    for (int k = size - 1; k > 0; --k) eliminate(k);
    diagonal[0] = row(0)[0];
  }

  // Turns eigenvectors of T into those of H.
  Small restore(const Small& vectors) {
    Small restored(size_, vectors.columns, Parts);
    double* x = row(size_);
    for (int c = 0; c < vectors.columns; ++c) {
      for (int j = 0; j < size_; ++j) set(x, j, vectors.get(j, c));
      for (int k = 1; k < size_; ++k) add_multiple(-taus_[k] * dot(row(k), x, k), row(k), x, k);
      for (int j = 0; j < size_; ++j) restored.set(j, c, get(x, j));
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

  // Clears column k above the off-diagonal with I - tau v v^H. Row i holds the conjugate of column
  // i, and row k is left holding v.
  void eliminate(int k) {
    double *v = row(k), *w = row(size_);
    diagonal[k] = v[k];
    for (int j = 0; j < padded<double>(k + 1); ++j) set(v, j, j < k ? std::conj(get(v, j)) : 0);
    const Complex pivot = get(v, k - 1);
    const double beta = -std::copysign(std::sqrt(dot(v, v, k).real()), pivot.real());
    off_diagonal[k - 1] = beta;
    if (std::abs(beta) < 1e-100) return;
    const Complex tau = taus_[k] = (beta - pivot) / beta, scale = 1.0 / (pivot - beta);
    for (int j = 0; j < k; ++j) set(v, j, j == k - 1 ? 1 : scale * get(v, j));

    // H -= v w^H + w v^H, with w = tau H v - (|tau|^2 / 2) (v^H H v) v. Rows need conj(v), conj(w).
    const auto conjugate = [&](double* x) {
      for (int j = 0; Parts == 2 && j < k; ++j) x[plane_ + j] = -x[plane_ + j];
    };
    for (int j = 0; j < padded<double>(k); ++j) set(w, j, 0);
    conjugate(v);
    for (int i = 0; i < k; ++i) set(w, i, std::conj(tau * dot(v, row(i), k)));
    add_multiple(-0.5 * tau * dot(v, w, k), v, w, k);
    for (int i = 0; i < k; ++i) {
      add_multiple(-std::conj(get(v, i)), w, row(i), k);
      add_multiple(-std::conj(get(w, i)), v, row(i), k);
    }
    conjugate(v);
  }

  int size_;
  Index stride_, plane_;
  Buffer<double> entries_;
  std::vector<Complex> taus_;
};

}  // namespace

Eigenpairs top_of_tridiagonal(std::vector<double> diagonal, std::vector<double> off_diagonal,
                              int count) {
  Index size = diagonal.size(), first = size - count + 1, last = size, found = 0, failure = 0;
  off_diagonal.resize(size);
  std::vector<double> values(size), vectors(size * count), work(5 * size);
  std::vector<Index> integers(6 * size);
  double unused = 0, default_tolerance = 0;
  lapack_dstevx("V", "I", &size, diagonal.data(), off_diagonal.data(), &unused, &unused, &first,
                &last, &default_tolerance, &found, values.data(), vectors.data(), &size,
                work.data(), integers.data(), &integers[5 * size], &failure);
  if (found != count) throw std::runtime_error("LAPACK failed on a tridiagonal eigenproblem.");

  Eigenpairs top{{values.rend() - count, values.rend()}, Small(int(size), count, 1)};
  for (int c = 0; c < count; ++c)
    for (int i = 0; i < size; ++i) top.vectors.row(i)[c] = vectors[(count - 1 - c) * size + i];
  return top;
}

Eigenpairs top_of_hermitian(const double* matrix, int size, int stride, int parts, int count) {
  Eigenpairs top;
  with_constant<2>(parts, [&](auto field) {
    Reduction<field> reduction(matrix, size, stride);
    top = top_of_tridiagonal(reduction.diagonal, reduction.off_diagonal, count);
    top.vectors = reduction.restore(top.vectors);
    for (double& value : top.values) value /= reduction.gain;
  });
  return top;
}

}  // namespace specinit
