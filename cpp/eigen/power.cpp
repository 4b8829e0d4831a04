// Between Rayleigh-Ritz steps the block is multiplied by a Chebyshev polynomial in D that is small
// from the bottom of the spectrum up to the lowest Ritz value, and grows quickly above.
#include <cmath>

#include "eigen/subspace.hpp"

namespace specinit {
namespace {

// These three are by trial. Each only trades passes against the risk of a filter that misleads.
constexpr int most_degree = 16;
// A random vector's residual is the spectrum's standard deviation. A semicircle ends two of those
// below its mean, and the first guess at the bottom lies a little further.
constexpr double deviations_to_bottom = 2.5;
constexpr double bottom_slack = 0.05;  // of the width, added whenever that guess is lowered

// V = T_degree((D - centre) / radius) V, given W = D V.
void apply_filter(Subspace& space, double centre, double radius, int degree) {
  const int block = space.block;
  for (int step = 0; step < degree; ++step) {
    if (step > 0) space.multiply(0, block);
    const double factor = (step == 0 ? 1 : 2) / radius, carry = step == 0 ? 0 : 1;
    for (int c = 0; c < block; ++c) {
      double* older = space.vectors[block + c];
      const double *now = space.vectors[c], *product = space.products[c];
      for (Index j = 0; j < space.vectors.length; ++j)
        older[j] = factor * (product[j] - centre * now[j]) - carry * older[j];
      space.vectors.swap(c, block + c);
    }
  }
}

// Turns V and W into Ritz vectors and their products.
RitzPairs rayleigh_ritz(Subspace& space) {
  const int block = space.block, parts = space.vectors.parts;
  Small projected = space.vectors.overlaps(block, space.products.span(0, block), block);
  for (int i = 0; i < block; ++i)
    for (int j = 0; j <= i; ++j) {
      const Complex mean = 0.5 * (projected.get(i, j) + std::conj(projected.get(j, i)));
      projected.set(i, j, mean);
      projected.set(j, i, std::conj(mean));
    }
  RitzPairs ritz = top_of_hermitian(projected.row(0), block, block, parts, block);
  space.vectors.rotate(ritz.vectors);
  space.products.rotate(ritz.vectors);
  for (int i = 0; i < block; ++i)
    for (int j = 0; j < block; ++j) ritz.vectors.set(i, j, i == j);
  return ritz;
}

double residual_of(Subspace& space, int c, double value) {
  const double *vector = space.vectors[c], *product = space.products[c];
  double square = 0;
  for (Index j = 0; j < space.vectors.length; ++j)
    square += std::pow(product[j] - value * vector[j], 2);
  return std::sqrt(square);
}

}  // namespace

EigenResult block_power(const HermitianMap& op, const EigenRequest& request) {
  Subspace space(op, request);
  const int block = space.block, count = request.count;
  double bottom = 0;
  for (int round = 0, longest = 2;;
       ++round, longest = std::min(most_degree, longest + longest / 2)) {
    space.multiply(0, block);
    const RitzPairs ritz = rayleigh_ritz(space);
    const double lowest = ritz.values[block - 1], wanted = ritz.values[count - 1];

    // The bottom of the spectrum is first guessed from the spread of the random start. Eigenvalues
    // below the guess are amplified too, so they soon show in the block and correct it.
    double excess = 0, spread = 0;
    for (int c = 0; c < block; ++c) {
      const double residual = residual_of(space, c, ritz.values[c]);
      spread = std::max(spread, residual);
      if (c < count && residual > 0)
        excess = std::max(excess, residual / space.allowance(ritz.values[c]));
    }
    const double margin =
        round == 0 ? deviations_to_bottom * spread : residual_of(space, block - 1, lowest);
    const bool misled = round == 0 || lowest - margin / 2 < bottom;
    const bool blind = misled && spread > 0 && block < op.dimension;
    if (misled) bottom = lowest - margin - bottom_slack * (ritz.values[0] - lowest);
    if (misled && round > 0) bottom -= bottom_slack * (wanted - bottom);

    // Converged vectors may be those of the lower end until a sound filter has been applied.
    const bool settled =
        excess <= 1 && (!blind || (round > 2 && wanted - bottom <= space.allowance(wanted)));
    if (settled || space.out_of_passes()) {
      EigenResult result = space.result(ritz);
      result.converged &= settled || round == 0;
      if (result.converged || space.out_of_passes()) return result;
    }

    // The cut keeps clear of the wanted values, so that a cluster wider than the block still grows:
    // at 1 / (2 degree)^2 of the width, the filter of the highest degree gains cosh(1).
    bottom = std::min(bottom, wanted - 0.5 * space.allowance(wanted));
    const double cut =
        std::min(lowest, wanted - (wanted - bottom) / (4.0 * most_degree * most_degree));
    const double centre = (cut + bottom) / 2, radius = (cut - bottom) / 2;
    const auto growth = [&](double value) { return std::acosh((value - centre) / radius); };
    const double needed = std::ceil(std::log(2 * std::max(excess, 1.0)) / growth(wanted));
    // The first vector must not drown the others: its rounding error may grow to a tenth of them.
    const double safe = std::log(0.1 / request.rounding) / growth(ritz.values[0]);
    const double left = double(request.max_passes - space.passes);
    const double degree = std::min({misled ? 2.0 : longest, needed, safe, left});
    apply_filter(space, centre, radius, int(std::max(1.0, degree)));
    space.orthonormalise(block);
  }
}

}  // namespace specinit
