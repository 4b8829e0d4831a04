#include "elementwise/reductions.hpp"

#include <array>
#include <vector>

#include "simd/vec.hpp"

namespace specinit {
namespace {

using Doubles = Vec<double>;

// The totals of what add(sums, a, b) gathers in Count vectors.
template <int Count, class Real, class Add>
std::array<double, Count> sum_over(const ArrayPair<Real>& pair, Add add) {
  constexpr int chains = Count < 3 ? 4 : 2, step = chains * lanes<double>;
  const int workers = threads_for(0.15 * pair.length);
  std::vector<std::array<double, Count>> totals(workers);
  in_ranges(workers, pair.length, [&](int worker, Index at, Index last) {
    Doubles sums[chains][Count] = {};
    const auto take = [&](const Real* a, const Real* b) {
      SPECINIT_UNROLL
      for (int c = 0; c < chains; ++c)
        add(sums[c], load_as_double(a + c * lanes<double>), load_as_double(b + c * lanes<double>));
    };
    for (; at + step <= last; at += step) take(pair.a + at, pair.b + at);
    Real a[step] = {}, b[step] = {};
    std::copy(pair.a + at, pair.a + last, a);
    std::copy(pair.b + at, pair.b + last, b);
    take(a, b);
    for (const auto& chain : sums)
      for (int k = 0; k < Count; ++k) totals[worker][k] += sum(chain[k]);
  });
  for (int worker = 1; worker < workers; ++worker)
    for (int k = 0; k < Count; ++k) totals[0][k] += totals[worker][k];
  return totals[0];
}

}  // namespace

template <class Real>
double max_abs(const Real* values, Index count) {
  // Without their signs, floats order as their bits do, and NaN lies above infinity.
  using Signed = std::make_signed_t<Bits<Real>>;
  Signed top = 0;
  for (Index i = 0; i < count; ++i) {
    Signed bits;
    std::memcpy(&bits, values + i, sizeof bits);
    top = std::max<Signed>(top, bits & (~Bits<Real>(0) >> 1));
  }
  Real peak;
  std::memcpy(&peak, &top, sizeof peak);
  return peak;
}

template <class Real>
InnerProducts inner_products(const ArrayPair<Real>& pair) {
  const auto totals = sum_over<4>(pair, [complex = pair.parts == 2](auto* sums, auto a, auto b) {
    sums[0] += a * a, sums[1] += b * b, sums[2] += a * b;
    if (complex) sums[3] += a * times_minus_i(b);
  });
  return {totals[0], totals[1], {totals[2], totals[3]}};
}

template <class Real>
double squared_misfit(const ArrayPair<Real>& pair, std::complex<double> factor) {
  return sum_over<1>(pair, [factor](Doubles* sums, Doubles a, Doubles b) {
    Doubles miss = factor.real() * a - b;
    if (factor.imag() != 0) miss -= factor.imag() * times_minus_i(a);
    sums[0] += miss * miss;
  })[0];
}

template double max_abs(const float*, Index);
template double max_abs(const double*, Index);
template InnerProducts inner_products(const ArrayPair<float>&);
template InnerProducts inner_products(const ArrayPair<double>&);
template double squared_misfit(const ArrayPair<float>&, std::complex<double>);
template double squared_misfit(const ArrayPair<double>&, std::complex<double>);

}  // namespace specinit
