// The logarithm, sine and cosine of whole vectors, to about one ulp.
#pragma once

#include <array>
#include <limits>

#include "simd/vec.hpp"

namespace specinit {

template <class T>
constexpr int mantissa_bits = std::numeric_limits<T>::digits - 1;

// sum_k coefficient(k) x^k for k < Terms. The coefficients are found at compile time.
template <int Terms, double (*coefficient)(int), class V>
SPECINIT_INLINE V series(V x) {
  static constexpr auto table = [] {
    std::array<Element<V>, Terms> values = {};
    for (int k = 0; k < Terms; ++k) values[k] = Element<V>(coefficient(k));
    return values;
  }();
  V total = x * table[Terms - 1] + table[Terms - 2];
  SPECINIT_UNROLL
  for (int k = Terms - 3; k >= 0; --k) total = total * x + table[k];
  return total;
}

// The coefficient of t^power in the Taylor series of sin(pi t / 2) or cos(pi t / 2).
constexpr double quarter_turn_term(int power) {
  long double term = power / 2 % 2 ? -1 : 1;
  for (int i = 1; i <= power; ++i) term *= 1.57079632679489661923L / i;
  return double(term);
}
constexpr double sine_term(int k) { return quarter_turn_term(2 * k + 1); }
constexpr double cosine_term(int k) { return quarter_turn_term(2 * k); }
constexpr double atanh_term(int k) { return -4.0 / (2 * k + 1); }

// Integers below 2^mantissa_bits as floating point, by placing them in a mantissa.
template <class T>
SPECINIT_INLINE Vec<T> small_integers(Vec<Bits<T>> integers) {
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
  constexpr int terms = sizeof(T) == 4 ? 5 : 10;
  return small_integers<T>(Power - exponent) * T(1.3862943611198906) +
         s * series<terms, atanh_term>(s * s);
}

// The sine and cosine of t quarter turns, for |t| <= 1/2.
template <class V>
SPECINIT_INLINE void sine_cosine(V t, V& sine, V& cosine) {
  constexpr int terms = sizeof(Element<V>) == 4 ? 5 : 9;
  sine = t * series<terms, sine_term>(t * t);
  cosine = series<terms, cosine_term>(t * t);
}

}  // namespace specinit
