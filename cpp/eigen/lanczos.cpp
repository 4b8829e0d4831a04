// Block Lanczos with thick restarts (Wu and Simon, "Thick-Restart Lanczos Method for Large
// Symmetric Eigenvalue Problems"). The orthonormal basis V keeps the relation
//
//   D V = V H + R E^T,   H = V^H D V,
//
// where R is the next block before it is normalised, and E picks the last block of V. An eigenpair
// (theta, s) of H gives the Ritz pair (theta, V s), whose residual is |R E^T s|. When V is full, it
// is replaced by the leading Ritz vectors and R, for which H is diagonal and the relation still
// holds.
#include <cmath>

#include "eigen/subspace.hpp"

namespace specinit {
namespace {

// How many vectors to hold before a restart. A larger space saves passes, which pays only while
// a pass costs more than orthogonalising against it.
int capacity_for(const HermitianMap& op, int count, int block) {
  const double length = double(op.dimension) * op.parts;
  const double affordable = op.work / (tuning::orthogonalise_real * length * block);
  const double fitting = tuning::most_basis_reals / length;
  // Room for the kept pairs and a few blocks, and for 16 blocks if that fits.
  const Index least = 2 * count + 3 * block + 6;
  const Index wanted =
      Index(std::min(std::clamp(affordable, tuning::least_basis, tuning::most_basis), fitting));
  const Index capacity = std::max({wanted, least, Index(std::min(16.0 * block, fitting))});
  return int(capacity + block > op.dimension ? op.dimension : capacity);
}

// Rayleigh-Ritz can cost more than a pass. Then it is put off until convergence is expected.
class CheckSchedule {
 public:
  explicit CheckSchedule(Index first) : next_(first) {}
  bool due(Index pass) const { return pass >= next_; }

  // `excess` is the residual over its allowance, and `cost` that of the check, in passes. The wait
  // is 0.8 of what the last rate of convergence predicts, and between half a check's cost and
  // about eight. Checks that cost under a twentieth of a pass are always made. All by trial.
  void record(Index pass, double excess, double cost) {
    double wait = 2 + 8 * cost;
    if (excess < last_excess_)
      wait =
          std::min(wait, 0.8 * std::log(excess) / std::log(last_excess_ / excess) * (pass - last_));
    next_ = pass + (cost < 0.05 ? 1 : Index(std::max({1.0, wait, 0.5 * cost})));
    last_ = pass, last_excess_ = excess;
  }

 private:
  Index next_, last_ = 0;
  double last_excess_ = 0;
};

// The worst residual over its allowance, as the recurrence predicts it.
struct Prediction {
  double excess = 0;
  bool at_limit = true;  // whether each is within its allowance or the reach of double precision
};

// In exact arithmetic D V - V H is the unnormalised next block, so this needs that block alone.
Prediction predict(Subspace& space, const RitzPairs& ritz, int size, int block, int count) {
  const Basis<double>& basis = space.vectors;
  Basis<double> residuals(basis.length / basis.parts, basis.parts, 1);
  basis.add_combinations(corner(ritz.vectors, size - block, count), 1, residuals.span(0, count),
                         size);
  Prediction predicted;
  for (int c = 0; c < count; ++c) {
    const double residual = basis.norm(residuals[c]), allowance = space.allowance(ritz.values[c]);
    if (residual > 0) predicted.excess = std::max(predicted.excess, residual / allowance);
    predicted.at_limit &= residual <= std::max(allowance, 0x1p-50 * space.norm());
  }
  return predicted;
}

// Tells when it is rounding error that holds a true residual above its allowance: the prediction
// has gone a hundred times lower, or has sat at its own limit for half as long as it took to get
// there.
class StallWatch {
 public:
  bool stalled(const Prediction& predicted, Index pass) {
    if (predicted.at_limit && deadline_ == 0) deadline_ = pass + pass / 2 + 10;
    return predicted.excess <= 0.01 || (predicted.at_limit && pass >= deadline_);
  }

 private:
  Index deadline_ = 0;
};

}  // namespace

EigenResult lanczos(const HermitianMap& op, const EigenRequest& request) {
  Subspace space(op, request);
  Basis<double>& basis = space.vectors;
  const int count = request.count, capacity = capacity_for(op, count, space.block);
  Small projected(capacity, capacity, op.parts);
  std::vector<double> lengths(space.block);
  // Random vectors can have small residuals far from the top, so they get a second pass.
  CheckSchedule checks(request.start.empty() ? 2 : 1);
  StallWatch watch;

  for (int size = 0, block = space.block;;) {
    space.multiply(size, block);
    for (int c = 0; c < block; ++c)
      std::copy_n(space.products[size + c], basis.length, basis[size + block + c]);
    const Small columns = basis.orthogonalise(size + block, block, lengths.data());
    for (int c = 0; c < block; ++c)
      for (int i = 0; i <= size + c; ++i) {
        projected.set(size + c, i, std::conj(columns.get(i, c)));
        projected.set(i, size + c, i == size + c ? columns.get(i, c).real() : columns.get(i, c));
      }
    size += block;

    const int next = int(std::min<Index>(block, op.dimension - size));
    const bool last = next == 0 || space.out_of_passes(), full = !last && size + next > capacity;
    const int kept = std::min(size, count + (full ? std::max(block, (capacity - count) / 4) : 1));
    RitzPairs ritz;
    if (last || full || (size >= count && checks.due(space.passes))) {
      ritz = top_of_hermitian(projected.row(0), size, capacity, op.parts, kept);
      const Prediction predicted = predict(space, ritz, size, block, count);
      const bool stalled = watch.stalled(predicted, space.passes);
      if (last || stalled || predicted.excess <= 1) {
        EigenResult result = space.result(ritz);
        result.stalled = stalled && !result.accurate;
        if (last || result.converged || result.stalled) return result;
      }
      const double check_work = tuning::rayleigh_ritz(size, op.parts, count + 1);
      checks.record(
          space.passes, predicted.excess,
          check_work / (op.work + tuning::orthogonalise_real * basis.length * size * block));
    }
    space.normalise(size, next, lengths.data());

    if (full) {
      basis.rotate(ritz.vectors);
      space.products.rotate(ritz.vectors);
      for (int c = 0; c < next; ++c) basis.swap(kept + c, size + c);
      for (int i = 0; i < kept; ++i)
        for (int j = 0; j < kept; ++j) projected.set(i, j, i == j ? ritz.values[i] : 0);
      size = kept;
    }
    block = next;
  }
}

}  // namespace specinit
