// SIMD vectors as wide as the instruction set that this file is compiled for. Everything that
// differs between instruction sets stands here; the kernels are written once on top of it.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

#include "base/runtime.hpp"

#define SPECINIT_INLINE [[gnu::always_inline]] inline
#define SPECINIT_UNROLL _Pragma("GCC unroll 32")

namespace specinit {

#if defined(__AVX512F__)
constexpr int vector_bytes = 64, vector_registers = 32;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32, vector_registers = 16;
#elif defined(__aarch64__)
constexpr int vector_bytes = 16, vector_registers = 32;
#else
constexpr int vector_bytes = 16, vector_registers = 16;
#endif

// Estimates of work are for the widest vectors. Arithmetic takes this many times as long here.
constexpr double slowdown = 64.0 / vector_bytes;

template <class T>
constexpr int lanes = vector_bytes / sizeof(T);

template <class T, int Lanes>
struct VecOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};
template <class T, int Lanes = lanes<T>>
using Vec = typename VecOf<T, Lanes>::type;

// The unsigned integer as wide as T.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class V>
using Element = std::decay_t<decltype(std::declval<V>()[0])>;

template <class T>
SPECINIT_INLINE Vec<T> load(const T* from) {
  Vec<T> v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

// 16-bit integers widen to single precision as they are loaded.
SPECINIT_INLINE Vec<float> load(const std::int16_t* from) {
#if defined(__AVX512F__)
  const auto wide = _mm512_maskz_cvtepi16_epi32(0xffff, _mm256_loadu_si256((const __m256i*)from));
#elif defined(__AVX2__)
  const auto wide = _mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i*)from));
#else
  Vec<std::int16_t, lanes<float>> narrow;
  std::memcpy(&narrow, from, sizeof narrow);
  const auto wide = __builtin_convertvector(narrow, Vec<std::int32_t>);
#endif
  return __builtin_convertvector((Vec<std::int32_t>)wide, Vec<float>);
}

SPECINIT_INLINE Vec<double> load_as_double(const double* from) { return load(from); }
SPECINIT_INLINE Vec<double> load_as_double(const float* from) {
  Vec<double> wide;
  for (int i = 0; i < lanes<double>; ++i) wide[i] = from[i];
  return wide;
}

template <class T, class V>
SPECINIT_INLINE void store(T* to, V v) {
  static_assert(std::is_same_v<T, Element<V>>);
  std::memcpy(to, &v, sizeof v);
}

// Rounds values that lie within the range of a 16-bit integer.
template <class V>
SPECINIT_INLINE auto nearest_shorts(V v) {
  using T = Element<V>;
  // Adding 1.5 * 2^(mantissa bits) leaves the nearest integer in the low bits.
  const auto bits = (Vec<Bits<T>>)(v + T(sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52));
  using Shorts = Vec<std::int16_t, lanes<T>>;
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4)
    return (Shorts)_mm512_maskz_cvtepi32_epi16(0xffff, (__m512i)bits);
  else
    return (Shorts)_mm512_maskz_cvtepi64_epi16(0xff, (__m512i)bits);
#else
  return __builtin_convertvector(__builtin_convertvector(bits, Vec<std::uint32_t, lanes<T>>),
                                 Shorts);
#endif
}

// The first `count` values and then zeros. Memory past them is not touched, except that rows of
// 16-bit integers are stored with their zeros.
template <class T>
SPECINIT_INLINE auto load_first(const T* from, int count) {
  if constexpr (std::is_same_v<T, std::int16_t>) return load(from);
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, float>)
    return (Vec<float>)_mm512_maskz_loadu_ps(__mmask16((1u << count) - 1), from);
  if constexpr (std::is_same_v<T, double>)
    return (Vec<double>)_mm512_maskz_loadu_pd(__mmask8((1u << count) - 1), from);
#elif defined(__AVX2__)
  if constexpr (std::is_floating_point_v<T>) {
    const auto mask = Vec<int>{0, 1, 2, 3, 4, 5, 6, 7} < count * int(sizeof(T) / 4);
    return (Vec<T>)_mm256_maskload_ps((const float*)from, (__m256i)mask);
  }
#endif
  decltype(load(from)) v = {};
  for (int i = 0; i < count; ++i) v[i] = from[i];
  return v;
}

template <class V>
SPECINIT_INLINE V square_root(V v) {
  // Without errno (see CMakeLists.txt) this loop compiles to one instruction.
  V root;
  for (unsigned i = 0; i < sizeof v / sizeof v[0]; ++i) root[i] = std::sqrt(v[i]);
  return root;
}

// The 64-bit products of each lane's low 32 bits with `factor`.
SPECINIT_INLINE Vec<std::uint64_t> multiply_low(Vec<std::uint64_t> v, std::uint32_t factor) {
  using Words = Vec<std::uint64_t>;
#if defined(__AVX512F__)
  return (Words)_mm512_maskz_mul_epu32(0xff, (__m512i)v, _mm512_set1_epi64(factor));
#elif defined(__AVX2__)
  return (Words)_mm256_mul_epu32((__m256i)v, _mm256_set1_epi64x(factor));
#elif defined(__SSE2__)
  return (Words)_mm_mul_epu32((__m128i)v, _mm_set1_epi64x(factor));
#else
  return (v & 0xffffffff) * (Words{} + factor);
#endif
}

// Pairs of 16-bit integers, one pair in each lane.
SPECINIT_INLINE Vec<std::int32_t> load_pairs(const std::int16_t* from) {
  Vec<std::int32_t> pairs;
  std::memcpy(&pairs, from, sizeof pairs);
  return pairs;
}

SPECINIT_INLINE Vec<std::int32_t> repeat_pair(const std::int16_t* from) {
  std::int32_t pair;
  std::memcpy(&pair, from, sizeof pair);
  return Vec<std::int32_t>{} + pair;
}

// The first `count` bytes, or as many as fit in Lanes, and then `fill`.
template <int Lanes = vector_bytes, class Byte>
SPECINIT_INLINE Vec<Byte, Lanes> load_bytes(const Byte* from, Index count, Byte fill = 0) {
  Vec<Byte, Lanes> v = Vec<Byte, Lanes>{} + fill;
  if (count >= Lanes) {
    std::memcpy(&v, from, sizeof v);
    return v;
  }
#if defined(__AVX512F__)
  const __m512i all = _mm512_mask_loadu_epi8(_mm512_set1_epi8(fill), (1ull << count) - 1, from);
  std::memcpy(&v, &all, sizeof v);
#else
  std::memcpy(&v, from, count);
#endif
  return v;
}

// Such pairs, from up to `count` bytes of each of two rows.
template <class Byte>
SPECINIT_INLINE Vec<std::int16_t> byte_pairs(const Byte* first, const Byte* second, Index count) {
  using Words = Vec<std::uint32_t>;
  const auto widened = [&](const Byte* from) {
    const auto bytes = load_bytes<lanes<std::int32_t>>(from, count);
#if defined(__AVX512F__)
    return (Words)(std::is_signed_v<Byte> ? _mm512_maskz_cvtepi8_epi32(0xffff, (__m128i)bytes)
                                          : _mm512_maskz_cvtepu8_epi32(0xffff, (__m128i)bytes));
#elif defined(__AVX2__)
    const __m128i low = _mm_cvtsi64_si128((long long)bytes);
    return (Words)(std::is_signed_v<Byte> ? _mm256_cvtepi8_epi32(low) : _mm256_cvtepu8_epi32(low));
#else
    return (Words) __builtin_convertvector(bytes, Vec<std::int32_t>);
#endif
  };
  return (Vec<std::int16_t>)((widened(first) & 0xffff) | widened(second) << 16);
}

// The dot product of the two pairs in each lane.
SPECINIT_INLINE Vec<std::int32_t> pair_products(Vec<std::int32_t> a, Vec<std::int32_t> b) {
  using Sums = Vec<std::int32_t>;
#if defined(__AVX512F__)
  return (Sums)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
  return (Sums)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
  return (Sums)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
  const auto low = [](Sums v) { return (Sums)((Vec<std::uint32_t>)v << 16) >> 16; };
  return low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
}

template <class Pattern, class V, int... I>
SPECINIT_INLINE V shuffle(V a, V b, std::integer_sequence<int, I...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, Pattern::source(I)...);
#else
  return __builtin_shuffle(a, b, Vec<Bits<Element<V>>>{Bits<Element<V>>(Pattern::source(I))...});
#endif
}

// Lane i of the result is lane Pattern::source(i) of a followed by b.
template <class Pattern, class V>
SPECINIT_INLINE V shuffle(V a, V b) {
  return shuffle<Pattern>(a, b, std::make_integer_sequence<int, lanes<Element<V>>>());
}

// Cut a and b into runs of Run lanes; alternate their even runs (Odd = 0) or their odd ones.
template <int Lanes, int Run, int Odd>
struct AlternateRuns {
  static constexpr int source(int i) {
    return (i / Run % 2) * Lanes + (i / Run / 2 * 2 + Odd) * Run + i % Run;
  }
};

// Transposes the 2 x 2 blocks that runs of Run lanes form across a and b.
template <int Run, class V>
SPECINIT_INLINE void exchange(V& a, V& b) {
  const V even = shuffle<AlternateRuns<lanes<Element<V>>, Run, 0>>(a, b);
  b = shuffle<AlternateRuns<lanes<Element<V>>, Run, 1>>(a, b);
  a = even;
}

// Transposes a square of vectors whose items are Parts lanes wide.
template <int Parts, int Run = Parts, class V>
SPECINIT_INLINE void transpose(V* square) {
  if constexpr (Run < lanes<Element<V>>) {
    constexpr int step = Run / Parts;
    SPECINIT_UNROLL
    for (int i = 0; i < lanes<Element<V>> / Parts; ++i)
      if (i / step % 2 == 0) exchange<Run>(square[i], square[i + step]);
    transpose<Parts, 2 * Run>(square);
  }
}

// Lane i of the result is the sum of all lanes of v[i], for i < Count. Overwrites v.
template <int Count, int Run = 1, class V>
SPECINIT_INLINE V lane_sums(V* v) {
  if constexpr (Run < lanes<Element<V>>) {
    SPECINIT_UNROLL
    for (int i = 0; i < Count; i += 2) {
      V a = v[i], b = v[std::min(i + 1, Count - 1)];
      exchange<Run>(a, b);
      v[i / 2] = a + b;
    }
    return lane_sums<(Count + 1) / 2, 2 * Run>(v);
  }
  return v[0];
}

template <class V>
SPECINIT_INLINE Element<V> sum(V v) {
  return lane_sums<1>(&v)[0];
}

template <int Run = 1, class V>
SPECINIT_INLINE Element<V> greatest_lane(V v) {
  if constexpr (Run < lanes<Element<V>>) {
    V other = v;
    exchange<Run>(v, other);
    return greatest_lane<2 * Run>(other > v ? other : v);
  }
  return v[0];
}

template <int Lanes>
struct SwapPairs {
  static constexpr int source(int i) { return i % 2 ? Lanes + i - 1 : i + 1; }
};

// Interleaved complex numbers times -i: (re, im) becomes (im, -re).
template <class V>
SPECINIT_INLINE V times_minus_i(V v) {
  return shuffle<SwapPairs<lanes<Element<V>>>>(v, -v);
}

// Calls body(at, vector) along `length` values; the last vector is filled with zeros.
template <class T, class Body>
SPECINIT_INLINE void for_each_vector(const T* values, Index length, Body&& body) {
  constexpr int step = lanes<Element<decltype(load(values))>>;
  Index at = 0;
  for (; at + step <= length; at += step) body(at, load(values + at));
  if (at < length) body(at, load_first(values + at, int(length - at)));
}

template <int Odd>
struct EveryOther {
  static constexpr int source(int i) { return 2 * i + Odd; }
};

// Calls body(real parts, imaginary parts) along `length` interleaved reals, filled with zeros.
template <class T, class Body>
SPECINIT_INLINE void for_each_complex_vector(const T* values, Index length, Body&& body) {
  const auto split = [&](Vec<T> a, Vec<T> b) __attribute__((always_inline)) {
    body(shuffle<EveryOther<0>>(a, b), shuffle<EveryOther<1>>(a, b));
  };
  for (; length >= 2 * lanes<T>; length -= 2 * lanes<T>, values += 2 * lanes<T>)
    split(load(values), load(values + lanes<T>));
  if (length > lanes<T>)
    split(load(values), load_first(values + lanes<T>, int(length - lanes<T>)));
  else if (length > 0)
    split(load_first(values, int(length)), Vec<T>{});
}

template <int Lanes, int Half>
struct Zip {
  static constexpr int source(int i) { return i % 2 * Lanes + Half * Lanes / 2 + i / 2; }
};

// From real and imaginary parts to two vectors of interleaved complex numbers.
template <class V>
SPECINIT_INLINE void interleave(V& a, V& b) {
  const V first = shuffle<Zip<lanes<Element<V>>, 0>>(a, b);
  b = shuffle<Zip<lanes<Element<V>>, 1>>(a, b);
  a = first;
}

template <class T>
T largest_magnitude(const T* values, Index length) {
  Vec<T> top = {}, other = {};
  for_each_vector(values, length, [&](Index, Vec<T> v) {
    v = (Vec<T>)((Vec<Bits<T>>)v & (~Bits<T>(0) >> 1));
    v = v > other ? v : other;
    other = top, top = v;  // two chains, taken in turn
  });
  return greatest_lane(other > top ? other : top);
}

// A power of two that brings `magnitude` near 1, so that scaling by it is exact.
inline double gain_for(double magnitude) {
  if (!(magnitude > 0 && std::isfinite(magnitude))) return 1;
  return std::ldexp(1.0, -std::clamp(std::ilogb(magnitude), -1000, 1000));
}

// Calls body(std::integral_constant<int, value>) for a value from 1 to Most.
template <int Most, class Body>
SPECINIT_INLINE void with_constant(int value, Body&& body) {
  if constexpr (Most > 1)
    if (value < Most) return with_constant<Most - 1>(value, body);
  body(std::integral_constant<int, Most>());
}

}  // namespace specinit
