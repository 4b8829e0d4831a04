// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), one counter in each 32-bit lane.
#pragma once

#include "random/normal.hpp"
#include "simd/vec.hpp"

namespace specinit {

class Philox {
 public:
  using Words = Vec<std::uint64_t>;

  explicit Philox(Stream stream) : nonce_(stream.nonce) {
    for (std::uint32_t round = 0; round < rounds; ++round) {
      keys_[round][0] = std::uint32_t(stream.key) + round * 0x9E3779B9u;
      keys_[round][1] = std::uint32_t(stream.key >> 32) + round * 0xBB67AE85u;
    }
  }

  // The 128 bits of counters first, first + 1, ..., as Count low and Count high vectors. Several
  // run side by side, because each round waits for the one before. They must not cross a multiple
  // of 2^32.
  template <int Count>
  SPECINIT_INLINE void generate(std::uint64_t first, Words* low, Words* high) const {
    static_assert(Count % 2 == 0);
    // In this order, pairing the lanes at the end leaves the counters ascending.
    Halves state[Count / 2][4], order;
    for (int i = 0; i < width; ++i) order[i] = i / 2 % 2 * (width / 2) + i / 4 * 2 + i % 2;
    const auto start = std::uint32_t(first);
    SPECINIT_UNROLL
    for (int v = 0; v < Count / 2; ++v) {
      state[v][0] = order + v * width + start;
      state[v][1] = Halves{} + std::uint32_t(first >> 32);
      state[v][2] = Halves{} + std::uint32_t(nonce_);
      state[v][3] = Halves{} + std::uint32_t(nonce_ >> 32);
    }
    SPECINIT_UNROLL
    for (const auto& key : keys_) {
      SPECINIT_UNROLL
      for (Halves* x : state) {
        const Product p = multiply(x[0], 0xD2511F53), q = multiply(x[2], 0xCD9E8D57);
        x[0] = q.high ^ (x[1] ^ key[0]);
        x[2] = p.high ^ (x[3] ^ key[1]);
        x[1] = q.low;
        x[3] = p.low;
      }
    }
    SPECINIT_UNROLL
    for (int v = 0; v < Count / 2; ++v) {
      const Halves* x = state[v];
      low[2 * v] = (Words)shuffle<Pair<0, 1>>(x[0], x[1]);
      low[2 * v + 1] = (Words)shuffle<Pair<2, 3>>(x[0], x[1]);
      high[2 * v] = (Words)shuffle<Pair<0, 2>>(x[2], x[3]);
      high[2 * v + 1] = (Words)shuffle<Pair<1, 3>>(x[2], x[3]);
    }
  }

  std::array<std::uint64_t, 2> at(std::uint64_t counter) const {
    Words low[2], high[2];
    generate<2>(counter, low, high);
    return {low[0][0], high[0][0]};
  }

 private:
  using Halves = Vec<std::uint32_t>;
  static constexpr int rounds = 10, width = lanes<std::uint32_t>;

  // Of each four lanes: these two of one vector, each followed by the same one of the other.
  template <int First, int Second>
  struct Pair {
    static constexpr int source(int i) {
      return i % 2 * width + i / 4 * 4 + (i % 4 < 2 ? First : Second);
    }
  };
  // Of each four lanes: the even or the odd ones of one vector, and then of the other.
  template <int Odd>
  struct Gather {
    static constexpr int source(int i) { return i / 2 % 2 * width + i / 4 * 4 + i % 2 * 2 + Odd; }
  };

  // The middle two of each four lanes change places. A round moves each product to the other pair
  // of words, so words 2 and 3 always stand in that order, and words 0 and 1 never do.
  struct Product {
    Halves low, high;
  };
  SPECINIT_INLINE static Product multiply(Halves x, std::uint32_t factor) {
    const auto even = (Vec<float>)multiply_low((Words)x, factor);
    const auto odd = (Vec<float>)multiply_low((Words)x >> 32, factor);
    return {(Halves)shuffle<Gather<0>>(even, odd), (Halves)shuffle<Gather<1>>(even, odd)};
  }

  std::uint32_t keys_[rounds][2];
  std::uint64_t nonce_;
};

}  // namespace specinit
