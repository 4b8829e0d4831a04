// Counter-based Gaussian sampling: sample i of a stream is a function of its key and i alone.
#pragma once

#include <array>
#include <cstdint>

#include "base/runtime.hpp"

namespace specinit {

// 128 bits that name a stream: the Philox key and the upper half of its counter.
struct Stream {
  std::uint64_t key, nonce;
};

// The four 32-bit words of Philox4x32-10 at one counter, lowest first, as two 64-bit words.
std::array<std::uint64_t, 2> random_bits(Stream stream, std::uint64_t counter);

// Writes `scale` times samples first, first + 1, ... of the stream, on the calling thread.
template <class Real>
void draw_normal(Stream stream, std::uint64_t first, Index count, Real scale, Real* out);

// The same values, drawn on all threads.
template <class Real>
void fill_normal(Stream stream, std::uint64_t first, Index count, Real scale, Real* out);

}  // namespace specinit
