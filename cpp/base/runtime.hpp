// Threads, interruption and scratch memory, shared by every kernel.
#pragma once

#include <omp.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/tuning.hpp"

namespace specinit {

using Index = std::ptrdiff_t;

constexpr Index cache_line = 64;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

// A length rounded up to whole cache lines, and so to whole SIMD vectors.
template <class T>
constexpr Index padded(Index length) {
  constexpr Index unit = cache_line / sizeof(T);
  return ceil_div(length, unit) * unit;
}

// Throws if the user asked to stop. Kernels call it between parallel regions.
inline void (*check_interrupt)() = [] {};

// Work is counted in nanoseconds of one core, as in tuning.hpp.
inline int threads_for(double work) {
  return int(std::clamp(work / tuning::work_per_thread, 1.0, double(omp_get_max_threads())));
}

// Calls body(worker) for each worker. Results depend on `workers` alone, not on how many threads
// OpenMP grants. The body must not throw.
template <class Body>
void on_each_worker(int workers, Body&& body, int most_threads = 1 << 16) {
  const int threads = std::min(workers, most_threads);
  if (threads == 1) {
    for (int worker = 0; worker < workers; ++worker) body(worker);
    return;
  }
#pragma omp parallel for schedule(static) num_threads(threads)
  for (int worker = 0; worker < workers; ++worker) body(worker);
}

// Calls body(worker, first, last) on even shares of `count` items, cut at multiples of 64.
template <class Body>
void in_ranges(int workers, Index count, Body&& body) {
  const Index share = 64 * ceil_div(count, 64 * workers);
  on_each_worker(workers, [&](int worker) {
    body(worker, std::min(count, worker * share), std::min(count, (worker + 1) * share));
  });
}

// Calls body(task, worker) for each task, handing the next one to whichever worker is free.
template <class Body>
void share_tasks(int workers, Index tasks, double work_per_task, Body&& body) {
  const Index batch = workers * (1 + Index(tuning::work_per_check / std::max(work_per_task, 1.0)));
  for (Index first = 0; first < tasks; first += batch) {
    if (first > 0) check_interrupt();
    const Index last = std::min(tasks, first + batch);
    if (workers == 1) {
      for (Index task = first; task < last; ++task) body(task, 0);
      continue;
    }
#pragma omp parallel for schedule(dynamic) num_threads(workers)
    for (Index task = first; task < last; ++task) body(task, omp_get_thread_num());
  }
}

// The first cache line boundary at or after `start`.
template <class T>
T* aligned(T* start) {
  return start + -reinterpret_cast<std::uintptr_t>(start) % cache_line / sizeof(T);
}

// An uninitialised array that starts on a cache line and is padded to whole lines.
template <class T>
class Buffer {
 public:
  explicit Buffer(Index size = 0)
      : storage_(new T[padded<T>(size) + padded<T>(1)]), data_(aligned(storage_.get())) {
#if defined(MADV_HUGEPAGE)
    // Huge pages are quicker both to touch for the first time and to gather from.
    constexpr std::uintptr_t page = 4096, worthwhile = 4 << 20;
    if (size * sizeof(T) >= worthwhile)
      madvise(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(data_) / page * page),
              size * sizeof(T), MADV_HUGEPAGE);
#endif
  }
  static Buffer zeros(Index size) {
    Buffer buffer(size);
    std::fill_n(buffer.data(), padded<T>(size), T(0));
    return buffer;
  }
  T* data() const { return data_; }
  T& operator[](Index i) const { return data_[i]; }

 private:
  std::unique_ptr<T[]> storage_;
  T* data_;
};

}  // namespace specinit
