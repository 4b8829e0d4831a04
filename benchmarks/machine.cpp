// The two limits of the machine, against which the kernels are reported.
#include "simd/vec.hpp"

using namespace specinit;

// Independent multiply-adds in registers, on every thread. Returns how many were done.
extern "C" double multiply_adds(long rounds) {
  constexpr int chains = 12;
  double done = 0;
#pragma omp parallel reduction(+ : done)
  {
    volatile double unknown = 1e-9;
    Vec<double> sums[chains], factor = Vec<double>{} + unknown;
    for (auto& chain : sums) chain = Vec<double>{} + unknown;
    for (long round = 0; round < rounds; ++round) {
      SPECINIT_UNROLL
      for (auto& chain : sums) chain += chain * factor;
    }
    for (auto& chain : sums) unknown = sum(chain);
    done += double(rounds) * chains * lanes<double>;
  }
  return done;
}

// Reads an array once, as `streams` sequential streams on every thread.
extern "C" double read_all(const double* values, long count, int streams) {
  double total = 0;
#pragma omp parallel reduction(+ : total)
  {
    const long share = count / (omp_get_num_threads() * streams);
    const double* own = values + omp_get_thread_num() * streams * share;
    Vec<double> sums[2] = {};
    for (long at = 0; at + 2 * lanes<double> <= share; at += 2 * lanes<double>)
      for (int s = 0; s < streams; ++s) {
        sums[0] += load(own + s * share + at);
        sums[1] += load(own + s * share + at + lanes<double>);
      }
    total += sum(sums[0] + sums[1]);
  }
  return total;
}
