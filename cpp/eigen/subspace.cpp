#include "eigen/subspace.hpp"

#include "simd/vec.hpp"

namespace specinit {

Small corner(const Small& matrix, int first_row, int columns) {
  Small part(matrix.rows - first_row, columns, matrix.parts);
  for (int i = 0; i < part.rows; ++i)
    std::copy_n(matrix.row(first_row + i), columns * matrix.parts, part.row(i));
  return part;
}

Subspace::Subspace(const HermitianMap& op, const EigenRequest& request)
    : vectors(op.dimension, op.parts, op.threads, /*expected=*/32),
      products(op.dimension, op.parts, op.threads, /*expected=*/32),
      block(int(std::min<Index>(request.block, op.dimension))),
      op_(op),
      request_(request),
      in_(block * vectors.length),
      out_(block * vectors.length) {
  for (int c = 0; c < block; ++c) {
    if (c * vectors.length < Index(request.start.size()))
      std::copy_n(&request.start[c * vectors.length], vectors.length, vectors[c]);
    else
      randomise(c);
  }
  orthonormalise(block);
}

void Subspace::randomise(int i) {
  draw_normal(request_.stream, drawn_, vectors.length, 1.0, vectors[i]);
  drawn_ += vectors.length;
}

void Subspace::multiply(int first, int count) {
  check_interrupt();
  const Index length = vectors.length;
  for (int c = 0; c < count; ++c) std::copy_n(vectors[first + c], length, &in_[c * length]);
  op_.apply(in_.data(), count, out_.data());
  if (++passes == 1) gain_ = gain_for(largest_magnitude(out_.data(), count * length));
  for (int c = 0; c < count; ++c) {
    double* product = products[first + c];
    for (Index j = 0; j < length; ++j) product[j] = gain_ * out_[c * length + j];
    const double size = products.norm(product);
    if (!std::isfinite(size)) throw NotFinite();
    norm_ = std::max(norm_, size / vectors.norm(vectors[first + c]));
  }
}

void Subspace::normalise(int first, int count, const double* lengths) {
  constexpr double least_length = 1e-100;
  for (int c = 0; c < count; ++c) {
    if (c % 16 == 15) check_interrupt();
    const int i = first + c;
    double length = lengths[c];
    if (c > 0 && length > least_length) {
      // The new vectors usually differ enough that one projection among themselves will do.
      double* const* x = vectors.span(i, 1);
      vectors.add_combinations(vectors.overlaps(c, x, 1, first), -1, x, first);
      length = vectors.norm(*x);
      if (length < 0.3 * lengths[c]) vectors.orthogonalise(i, 1, &length);
    }
    while (!(length > least_length)) {
      randomise(i);
      vectors.orthogonalise(i, 1, &length);
    }
    vectors.scale(vectors[i], 1 / length);
  }
}

void Subspace::orthonormalise(int count) {
  std::vector<double> lengths(count);
  for (int c = 0; c < count; ++c) lengths[c] = vectors.norm(vectors[c]);
  normalise(0, count, lengths.data());
}

double Subspace::allowance(double value) const {
  return std::max(request_.tolerance * std::abs(value), request_.rounding * norm_);
}

bool Subspace::may_tie(double first, double second, double residual) const {
  // A vector with a share s of its squared length in the top eigenspace has a residual of at least
  // sqrt(s) times the gap. From a random block, a tied vector soon has most of it.
  const double gap = first - second, tie = request_.tie * std::abs(first);
  // A value's error is of second order in its residual, so this residual settles it to within a
  // tie.
  const double settled = std::max(10 * tie, request_.rounding * norm_);
  return request_.tie > 0 && gap > tie && residual > std::max(0.5 * gap, settled);
}

EigenResult Subspace::result(const RitzPairs& ritz) {
  const int count = std::min(request_.count + 1, ritz.vectors.columns);
  const Index length = vectors.length;
  const Small mix = corner(ritz.vectors, 0, count);
  Basis<double> found(op_.dimension, op_.parts, op_.threads);
  found.span(0, 2 * count);
  vectors.add_combinations(mix, 1, found.span(0, count));
  products.add_combinations(mix, 1, found.span(count, count));
  norm_ = std::max(norm_, std::abs(ritz.values[0]));

  EigenResult result;
  result.accurate = true;
  bool undecided = false;
  for (int c = 0; c < count; ++c) {
    double *vector = found[c], *residual = found[count + c];
    for (Index j = 0; j < length; ++j) residual[j] -= ritz.values[c] * vector[j];
    const double size = found.norm(residual);
    if (c < request_.count) result.accurate &= size <= allowance(ritz.values[c]);
    if (c == 1) undecided = may_tie(ritz.values[0], ritz.values[1], size);
    result.values.push_back(ritz.values[c] / gain_);
    result.residuals.push_back(size / gain_);
    result.vectors.insert(result.vectors.end(), vector, vector + length);
  }
  result.converged = result.accurate && !undecided;
  result.norm = norm_ / gain_;
  result.passes = passes;
  return result;
}

}  // namespace specinit
