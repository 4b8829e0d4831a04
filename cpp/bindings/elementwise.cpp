#include <pybind11/complex.h>

#include "bindings/arrays.hpp"
#include "elementwise/reductions.hpp"
#include "elementwise/weights.hpp"

namespace specinit::bindings {
namespace {

double largest(py::array values) {
  const Index count = values.size() * parts_of(values.dtype());
  return with_real(values.dtype(), [&](auto zero) {
    return max_abs(contents<decltype(zero)>(values, count), count);
  });
}

template <class Body>
auto with_pair(const py::array& a, const py::array& b, Body&& body) {
  const int parts = parts_of(a.dtype());
  const Index length = a.size() * parts;
  return with_real(a.dtype(), [&](auto zero) {
    using Real = decltype(zero);
    return body(
        ArrayPair<Real>{contents<Real>(a, length), contents<Real>(b, length), length, parts});
  });
}

template <class... Parameters>
auto weighing_by(void (*function)(const Weighing&, Parameters...)) {
  return [function](py::array y, Parameters... parameters) {
    py::array_t<double> weights(y.size());
    function({y.size(), contents<double>(y, y.size()), weights.mutable_data()}, parameters...);
    return weights;
  };
}

}  // namespace

void bind_elementwise(py::module_& module) {
  module.def("max_abs", largest, "values"_a);
  module.def(
      "inner_products",
      [](py::array a, py::array b) {
        const auto sums = with_pair(a, b, [](const auto& pair) { return inner_products(pair); });
        return std::make_tuple(sums.aa, sums.bb, sums.ab);
      },
      "a"_a, "b"_a);
  module.def(
      "squared_misfit",
      [](py::array a, py::array b, std::complex<double> factor) {
        return with_pair(a, b, [&](const auto& pair) { return squared_misfit(pair, factor); });
      },
      "a"_a, "b"_a, "factor"_a);
  module.def("weigh_below", weighing_by(weigh_below), "y"_a, "threshold"_a);
  module.def("mark_above", weighing_by(mark_above), "y"_a, "threshold"_a);
  module.def("clip", weighing_by(clip), "y"_a, "threshold"_a);
  module.def("saturate", weighing_by(saturate), "y"_a, "zero"_a, "pole"_a);
}

}  // namespace specinit::bindings
