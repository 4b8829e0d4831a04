#include "eigen/reduced.hpp"

#include <random>

#include "eigen/basis.hpp"
#include "random/philox.hpp"

namespace specinit {
namespace {

// A Ritz pair has converged when its residual is this share of the gap to its neighbours. Its value
// is then right to the square of this, in gaps, and the spread between trials is about one gap.
constexpr double accuracy = 2e-3;

// Lengths of standard normal vectors, drawn from the end of the stream that vectors never reach.
class Lengths {
 public:
  using result_type = std::uint64_t;
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type(0); }
  result_type operator()() {
    const auto word =
        used_++;  // as in samples: the low words of eight counters, then the high ones
    return philox_.at(max() / 2 + word / 16 * 16 + word % 8)[word / 8 % 2];
  }

  Lengths(Stream stream, int parts) : philox_(stream), parts_(parts) {}
  double draw(Index dimension) {
    if (dimension <= 0) return 0;
    return std::sqrt(gamma_(*this, Gamma::param_type(0.5 * parts_ * dimension, 2.0 / parts_)));
  }

 private:
  using Gamma = std::gamma_distribution<double>;
  Philox philox_;
  int parts_;
  Gamma gamma_;
  std::uint64_t used_ = 0;
};

// Each step gives a diagonal entry and the length r of what z * p adds to the rows' subspace.
struct Step {
  double diagonal, length;
};

// Equal weights: D is a multiple of a Wishart matrix, and bidiagonalisation needs only lengths.
class EqualWeights {
 public:
  EqualWeights(const TrialRequest& request, double gain, Lengths& lengths)
      : weight_(gain * request.weights[0]), left_(request.kept), lengths_(lengths) {
    for (Index i = 0; i < request.kept * request.parts; ++i)
      first_ += std::pow(request.projections[i], 2);
  }
  Step advance(int step, double coupling) {
    const double length = step == 0 ? std::sqrt(first_) : lengths_.draw(left_ - step);
    return {weight_ * (coupling * coupling + length * length), std::abs(weight_) * length};
  }
  static int next_check(int steps, int count, Index n) {
    return std::max(steps + steps / 2, count == 1 ? 24 : 16 + int(5 * std::cbrt(n)));
  }

 private:
  double weight_, first_ = 0;
  Index left_;
  Lengths& lengths_;
};

// Any weights: keeps the orthonormal vectors u_0, u_1, ... on the rows' side.
template <class Real>
class AnyWeights {
 public:
  AnyWeights(const TrialRequest& request, double gain, Lengths&)
      : request_(request),
        basis_(request.kept, request.parts, omp_get_max_threads(), /*expected=*/256),
        weights_(Buffer<Real>::zeros(basis_.length)) {
    for (Index i = 0; i < basis_.length; ++i)
      weights_[i] = Real(gain * request.weights[i / request.parts]);
    std::copy_n(request.projections, basis_.length, basis_[0]);
  }

  Step advance(int step, double coupling) {
    const Index length = basis_.length;
    if ((step + 3.0) * length * sizeof(Real) > request_.most_bytes) throw std::bad_alloc();
    // Slot `step` holds the last fresh vector g, which is still to be cleared of u_(step-1).
    // Then p = coupling u_(step-1) + g, and z * p takes its place.
    Real* const* pair = basis_.span(step, 2);
    const Real* last = basis_[std::max(step - 1, 0)];
    const Complex overlap = step > 0 ? basis_.overlaps(1, pair, 1, step - 1).get(0, 0) : 0;
    const Real along = Real(coupling - overlap.real()), across = Real(overlap.imag());
    double diagonal = 0;
    for (Index first = 0; first < length; first += 4096) {
      Vec<Real> part = {};
      for (Index j = first; j < std::min(length, first + 4096); j += lanes<Real>) {
        const Vec<Real> u = load(last + j);
        const Vec<Real> p = load(pair[0] + j) + along * u + across * times_minus_i(u);
        const Vec<Real> weighted = load(&weights_[j]) * p;
        store(pair[0] + j, weighted);
        part += weighted * p;
      }
      diagonal += sum(part);
    }

    // Both projections share their passes over the basis.
    fill_normal(request_.stream, step * length, length, Real(std::sqrt(1.0 / basis_.parts)),
                pair[1]);
    double lengths[2];
    basis_.orthogonalise(step, 2, lengths);
    if (step >= request_.kept || lengths[0] == 0) return {diagonal, 0};
    basis_.scale(pair[0], 1 / lengths[0]);
    return {diagonal, lengths[0]};
  }

  int next_check(int steps, int, Index) const {
    return steps + 1 + (basis_.length < 200'000 ? 3 + steps / 32 : 0);
  }

 private:
  const TrialRequest& request_;
  Basis<Real> basis_;
  Buffer<Real> weights_;
};

bool converged(const RitzPairs& ritz, int count, double coupling) {
  for (int c = 0; c < count; ++c) {
    // A far outlier below must not pass for the next eigenvalue.
    double gap = std::min(ritz.values[c] - ritz.values[c + 1], std::abs(ritz.values[c]));
    if (c > 0) gap = std::min(gap, ritz.values[c - 1] - ritz.values[c]);
    if (std::abs(coupling * ritz.vectors.row(ritz.vectors.rows - 1)[c]) > accuracy * gap)
      return false;
  }
  return true;
}

template <class Rows>
TrialResult run(const TrialRequest& request) {
  const double gain = gain_for(largest_magnitude(request.weights, request.kept));
  Lengths lengths(request.stream, request.parts);
  Rows rows(request, gain, lengths);
  std::vector<double> diagonal, off_diagonal;
  double coupling = 0;
  for (int steps = 1, check = rows.next_check(4, request.count, request.dimension);; ++steps) {
    const Step step = rows.advance(steps - 1, coupling);
    coupling = lengths.draw(request.dimension - steps);
    diagonal.push_back(step.diagonal);
    off_diagonal.push_back(step.length * coupling);
    const bool exhausted = off_diagonal.back() == 0;
    if (!exhausted && steps < check) continue;

    RitzPairs ritz = top_of_tridiagonal(diagonal, off_diagonal, std::min(steps, request.count + 1));
    if (exhausted || converged(ritz, request.count, off_diagonal.back())) {
      for (double& value : ritz.values) value /= gain;
      return {std::pow(ritz.vectors.row(0)[0], 2), ritz.values};
    }
    check = rows.next_check(steps, request.count, request.dimension);
    check_interrupt();
  }
}

}  // namespace

TrialResult reduced_trial(const TrialRequest& request) {
  const double* z = request.weights;
  if (std::all_of(z, z + request.kept, [&](double weight) { return weight == z[0]; }))
    return run<EqualWeights>(request);
  return request.single ? run<AnyWeights<float>>(request) : run<AnyWeights<double>>(request);
}

}  // namespace specinit
