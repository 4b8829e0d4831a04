// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), one counter in each 64-bit lane.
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

  // The 128 bits of counters first, first + 1, ... Several vectors run side by side, because each
  // round waits for the one before.
  template <int Count>
  SPECINIT_INLINE void generate(std::uint64_t first, Words* low, Words* high) const {
    // Only the low half of a lane counts, so the upper half is never cleared between rounds.
    Words state[Count][4], lane;
    for (int i = 0; i < lanes<std::uint64_t>; ++i) lane[i] = i;
    SPECINIT_UNROLL
    for (int v = 0; v < Count; ++v) {
      state[v][0] = lane + (first + v * lanes<std::uint64_t>);
      state[v][1] = state[v][0] >> 32;
      state[v][2] = Words{} + nonce_;
      state[v][3] = Words{} + (nonce_ >> 32);
    }
    SPECINIT_UNROLL
    for (const auto& key : keys_) {
      SPECINIT_UNROLL
      for (Words* x : state) {
        const Words p = multiply_low(x[0], 0xD2511F53), q = multiply_low(x[2], 0xCD9E8D57);
        x[0] = (q >> 32) ^ x[1] ^ key[0];
        x[2] = (p >> 32) ^ x[3] ^ key[1];
        x[1] = q;
        x[3] = p;
      }
    }
    SPECINIT_UNROLL
    for (int v = 0; v < Count; ++v) {
      low[v] = (state[v][0] & 0xffffffff) | state[v][1] << 32;
      high[v] = (state[v][2] & 0xffffffff) | state[v][3] << 32;
    }
  }

 private:
  static constexpr int rounds = 10;
  std::uint64_t keys_[rounds][2], nonce_;
};

}  // namespace specinit
