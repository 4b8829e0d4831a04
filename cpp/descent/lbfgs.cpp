// Works in the variables x / units, where the guessed Hessian is the identity.
#include "descent/lbfgs.hpp"

#include "simd/vec.hpp"

namespace specinit {
namespace {

// x = scale (x + factor y), and returns the new x . z. One pass does each step of the recursion.
double update_and_dot(float* x, double factor, const float* y, double scale, const float* z,
                      Index size) {
  const float f = float(factor * scale), s = float(scale);
  double total = 0;
  for (Index first = 0; first < size; first += 1024) {
    Vec<float> part = {};
    for (Index j = first; j < std::min(size, first + 1024); j += lanes<float>) {
      const Vec<float> v = s * load(x + j) + f * load(y + j);
      store(x + j, v);
      part += v * load(z + j);
    }
    total += sum(part);
  }
  return total;
}

}  // namespace

LBFGS::LBFGS(Index size, int memory, const double* start, const double* curvature)
    : size(size),
      memory_(memory),
      point_(size),
      trial_(size),
      gradient_(Buffer<float>::zeros(size)),
      units_(size),
      direction_(Buffer<float>::zeros(size)) {
  std::copy_n(start, size, point_.data());
  std::copy_n(start, size, trial_.data());
  unit_ = 1 / std::sqrt(largest_magnitude(curvature, size));
  for (Index j = 0; j < size; ++j)
    units_[j] = curvature[j] > 0 ? float(1 / (unit_ * std::sqrt(curvature[j]))) : 0;
}

void LBFGS::rebase() {
  std::copy_n(point_.data(), size, trial_.data());
  evaluated_ = false;
}

bool LBFGS::tell(double value, const double* gradient) {
  if (evaluated_ && !(value <= value_ + 1e-4 * length_ * slope_)) {
    // The minimum of the parabola through what is known, within safe limits.
    const double ratio = -0.5 * length_ * slope_ / (value - value_ - length_ * slope_);
    length_ *= ratio > 0.1 ? std::min(ratio, 0.5) : 0.1;
    place_trial();
    return false;
  }
  take_gradient(gradient);
  std::swap(point_, trial_);
  value_ = value, evaluated_ = true;
  choose_direction();
  place_trial();
  return true;
}

// Scales the gradient to about unit length, and makes a pair of its change and the last step.
void LBFGS::take_gradient(const double* gradient) {
  const bool paired = evaluated_ && memory_ > 0;
  if (paired) {
    if (int(pairs_.size()) < memory_)
      pairs_.push_back({Buffer<float>::zeros(size), Buffer<float>::zeros(size), 0});
    else
      std::rotate(pairs_.begin(), pairs_.begin() + 1, pairs_.end());
    // Scaling both vectors of a pair alike changes nothing, so the step is the direction itself.
    std::swap(pairs_.back().step, direction_);
  }
  // The last gradient's size is a good enough guess at this one's, which saves a pass.
  const double gain = evaluated_ ? gain_ * gain_for(std::sqrt(square_))
                                 : gain_for(unit_ * largest_magnitude(gradient, size));
  const double scale = gain * unit_;
  const float to_old = float(gain_ / gain), per_step = float(-1 / length_);
  const float *units = units_.data(), *step = paired ? pairs_.back().step.data() : units;
  float *kept = gradient_.data(),
        *change = paired ? pairs_.back().change.data() : direction_.data();
  double product = 0, change_square = 0, square = 0;
#pragma omp simd reduction(+ : product, change_square, square)
  for (Index j = 0; j < size; ++j) {
    const float now = units[j] * float(scale * gradient[j]),
                moved = per_step * (to_old * now - kept[j]);
    kept[j] = now, change[j] = moved;
    product += moved * step[j], change_square += moved * moved, square += now * now;
  }
  gain_ = gain, square_ = square;
  if (!paired) return;
  pairs_.back().inverse_product = 1 / product;
  if (product > 1e-12 * change_square && change_square > 0)
    gamma_ = product / change_square;
  else
    pairs_.clear(), gamma_ = std::min(2 * gamma_, 1e6);
}

void LBFGS::choose_direction() {
  float* d = direction_.data();
  const float* g = gradient_.data();
  std::copy_n(g, size, d);

  // The two-loop recursion, which leaves d = H g.
  const int count = int(pairs_.size());
  std::vector<double> weights(count);
  double dot =
      update_and_dot(d, 0, d, count ? 1 : gamma_, count ? pairs_.back().step.data() : g, size);
  for (int i = count - 1; i >= 0; --i) {
    weights[i] = pairs_[i].inverse_product * dot;
    const float* next = i > 0 ? pairs_[i - 1].step.data() : pairs_[0].change.data();
    dot = update_and_dot(d, -weights[i], pairs_[i].change.data(), i > 0 ? 1 : gamma_, next, size);
  }
  for (int i = 0; i < count; ++i) {
    const float* next = i + 1 < count ? pairs_[i + 1].change.data() : g;
    dot = update_and_dot(d, weights[i] - pairs_[i].inverse_product * dot, pairs_[i].step.data(), 1,
                         next, size);
  }

  slope_ = -dot / gain_ / gain_;
  if (memory_ > 0) length_ = 1;
}

void LBFGS::place_trial() {
  const double scale = length_ * unit_ / gain_;
  for (Index j = 0; j < size; ++j) trial_[j] = point_[j] - scale * units_[j] * direction_[j];
}

}  // namespace specinit
