// Each comparison is false for NaN, so it stays NaN, except that mark_above gives 0.
#include "elementwise/weights.hpp"

namespace specinit {
namespace {

template <class Function>
void weigh(const Weighing& job, Function function) {
  in_ranges(threads_for(0.25 * job.count), job.count, [&](int, Index first, Index last) {
    const Function local = function;  // which no store can then alias
    for (Index i = first; i < last; ++i) job.weights[i] = local(job.y[i]);
  });
}

}  // namespace

void weigh_below(const Weighing& job, double threshold) {
  weigh(job, [=](double y) { return y >= threshold ? 0 : y; });
}

void mark_above(const Weighing& job, double threshold) {
  weigh(job, [=](double y) { return y > threshold ? 1.0 : 0.0; });
}

void clip(const Weighing& job, double threshold) {
  weigh(job, [=](double y) { return y > threshold ? threshold : y; });
}

void saturate(const Weighing& job, double zero, double pole) {
  weigh(job, [=](double y) { return 1 - (zero + pole) / ((y < 0 ? 0 : y) + pole); });
}

}  // namespace specinit
