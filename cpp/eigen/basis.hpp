// A growing list of long vectors, and the orthogonalisation that the solvers share.
#pragma once

#include <vector>

#include "eigen/small.hpp"

namespace specinit {

template <class Real>
class Basis {
 public:
  // Operations use at most `threads` threads. The first slab has room for `expected` vectors.
  Basis(Index dimension, int parts, int threads, int expected = 8)
      : length(dimension * parts), parts(parts), threads_(threads), expected_(expected) {}

  // Vectors first, first + 1, ... They are made, as zeros, when first asked for.
  Real* const* span(int first, int count);
  Real* operator[](int i) { return *span(i, 1); }
  void swap(int i, int j);

  // Q^H X, where Q is the `count` vectors from `first` on.
  Small overlaps(int count, const Real* const* x, int block, int first = 0) const;
  // X += scale Q C, where Q is the vectors from `first` on.
  void add_combinations(const Small& c, double scale, Real* const* x, int first = 0) const;
  // Replaces the leading vectors by Q C.
  void rotate(const Small& c);

  // Removes the span of the first `count` vectors from the `block` after them, repeating the
  // projection where it cancelled. Returns the overlaps that the first projection found. `lengths`
  // receives the remaining lengths, or zero where only rounding error remains.
  Small orthogonalise(int count, int block, double* lengths);

  double norm(const Real* x) const;
  void scale(Real* x, double factor) const;

  const Index length;  // in reals
  const int parts;

 private:
  struct Split {
    int workers;
    bool is_long;  // enough to need checks for an interrupt
  };
  Split split_for(int count, int width) const;
  template <class Body>
  void for_each_chunk(Split split, Body&& body) const;

  int threads_, expected_;
  std::vector<Buffer<Real>> storage_;
  Real* next_ = nullptr;  // in the last slab of `storage_`, which has room for `unused_` vectors
  Index unused_ = 0;
  std::vector<Real*> vectors_;
};

}  // namespace specinit
