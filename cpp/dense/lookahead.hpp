// Prefetches the next panel of rows a few lines at a time, so that memory stays busy while the
// current panel is worked on in cache.
#pragma once

#include "simd/vec.hpp"

namespace specinit {

template <class Stored>
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const Stored* const* rows, int count, Index length)
      : row_(rows), last_row_(rows + count), bytes_(length * sizeof(Stored)) {}

  template <int Csr>
  SPECINIT_INLINE void step() {
    if (at_ >= end_) {
      if (row_ == last_row_) return;
      const auto start = reinterpret_cast<std::uintptr_t>(*row_++);
      if (start != end_) at_ = start;
      end_ = start + bytes_;
    }
    for (int i = 0; i < Csr; ++i, at_ += cache_line)
      __builtin_prefetch(reinterpret_cast<const void*>(at_), 0, 2);
  }

 private:
  const Stored *const *row_ = nullptr, *const *last_row_ = nullptr;
  std::uintptr_t at_ = 0, end_ = 0, bytes_ = 0;
};

}  // namespace specinit
