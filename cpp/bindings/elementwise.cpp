#include "elementwise/elementwise.hpp"

#include "bindings/arrays.hpp"

namespace specinit::bindings {
namespace {

double max_abs_of(py::array values) {
  const Index count = values.size() * parts_of(values.dtype());
  return with_real(values.dtype(), [&](auto zero) {
    return max_abs(contents<decltype(zero)>(values, count), count);
  });
}

template <class... Parameters>
auto returning_weights(void (*T)(const double*, Index, double*, Parameters...)) {
  return [T](py::array y, Parameters... parameters) {
    py::array_t<double> weights(y.size());
    T(contents<double>(y, y.size()), y.size(), weights.mutable_data(), parameters...);
    return weights;
  };
}

}  // namespace

void bind_elementwise(py::module_& module) {
  module.def("max_abs", max_abs_of, "values"_a);
  module.def("truncate", returning_weights(truncate), "y"_a, "threshold"_a);
  module.def("linear_fraction", returning_weights(linear_fraction), "y"_a, "zero"_a, "pole"_a);
}

}  // namespace specinit::bindings
