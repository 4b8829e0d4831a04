// The logarithm, sine and cosine of whole vectors, to about one ulp.
#pragma once

#include <array>
#include <limits>

#include "simd/vec.hpp"

namespace specinit {

template <class T>
constexpr int mantissa_bits = std::numeric_limits<T>::digits - 1;

// A polynomial of Terms terms that is close to Series on all of [0, Series::reach]. Chebyshev's
// economisation trades each higher term for a multiple of the Chebyshev polynomial of its degree.
template <int Terms, class Series>
constexpr std::array<long double, 16> economised() {
  std::array<long double, 16> terms = {};
  for (int k = 0; k < 16; ++k) terms[k] = Series::term(k);
  for (int n = 15; n >= Terms; --n) {
    long double chebyshev = terms[n];
    for (int k = n; k > 0; --k) {
      chebyshev *= -Series::reach * k * (2 * k - 1) / (2 * (n + k - 1) * (n - k + 1));
      terms[k - 1] -= chebyshev;
    }
  }
  return terms;
}

template <class Series, class V>
SPECINIT_INLINE V evaluate(V x) {
  using T = Element<V>;
  constexpr int count = sizeof(T) == 4 ? 4 : 7;
  static constexpr auto terms = [] {
    std::array<T, count> rounded = {};
    for (int k = 0; k < count; ++k) rounded[k] = T(economised<count, Series>()[k]);
    return rounded;
  }();
  V total = x * terms[count - 1] + terms[count - 2];
  SPECINIT_UNROLL
  for (int k = count - 3; k >= 0; --k) total = total * x + terms[k];
  return total;
}

// cos(pi t / 2), or sin(pi t / 2) / t if Odd, in powers of t^2.
template <int Odd>
struct QuarterTurn {
  static constexpr long double reach = 0.25;
  static constexpr long double term(int k) {
    long double term = k % 2 ? -1 : 1;
    for (int i = 1; i <= 2 * k + Odd; ++i) term *= 1.57079632679489661923L / i;
    return term;
  }
};

// -4 atanh(s) / s in powers of s^2, for |s| <= 3 - sqrt(8).
struct Atanh {
  static constexpr long double reach = 0.02944;
  static constexpr long double term(int k) { return -4.0L / (2 * k + 1); }
};

// Integers below 2^mantissa_bits as floating point. Most processors can convert only 32-bit
// ones, so the others are placed in a mantissa.
template <class T>
SPECINIT_INLINE Vec<T> small_integers(Vec<Bits<T>> integers) {
  if constexpr (sizeof(T) == 4)
    return __builtin_convertvector((Vec<std::make_signed_t<Bits<T>>>)integers, Vec<T>);
  const Vec<T> offset = Vec<T>{} + T(Bits<T>(1) << mantissa_bits<T>);
  return (Vec<T>)(integers | (Vec<Bits<T>>)offset) - offset;
}

// Any unsigned integers, correctly rounded.
template <class T>
SPECINIT_INLINE Vec<T> to_floating(Vec<Bits<T>> integers) {
#if defined(__AVX512F__) || defined(__aarch64__)
  return __builtin_convertvector(integers, Vec<T>);
#else
  constexpr int half = 4 * sizeof(T);
  return small_integers<T>(integers >> half) * T(Bits<T>(1) << half) +
         small_integers<T>(integers & (~Bits<T>(0) >> half));
#endif
}

// -2 log(x / 2^Power) for 1 <= x <= 2^Power.
template <int Power, class V, class T = Element<V>>
SPECINIT_INLINE V minus_two_log(V x) {
  using Word = Vec<Bits<T>>;
  // x = 2^e f with f between sqrt(1/2) and sqrt(2), and log f = 2 atanh((f - 1) / (f + 1)).
  const Word exponent = ((Word)x - (Word)(V{} + T(0.70710678118654752))) >> mantissa_bits<T>;
  const V f = (V)((Word)x - (exponent << mantissa_bits<T>));
  const V s = (f - 1) / (f + 1);
  return small_integers<T>(Power - exponent) * T(1.3862943611198906) + s * evaluate<Atanh>(s * s);
}

// The sine and cosine of t quarter turns, for |t| <= 1/2.
template <class V>
SPECINIT_INLINE void sine_cosine(V t, V& sine, V& cosine) {
  sine = t * evaluate<QuarterTurn<1>>(t * t);
  cosine = evaluate<QuarterTurn<0>>(t * t);
}

}  // namespace specinit
