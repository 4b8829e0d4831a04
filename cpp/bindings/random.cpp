#include <cmath>

#include "bindings/arrays.hpp"
#include "random/bernoulli.hpp"

namespace specinit::bindings {

void bind_random(py::module_& module) {
  module.def(
      "random_bits",
      [](StreamWords stream, std::uint64_t counter) {
        return random_bits(to_stream(stream), counter);
      },
      "stream"_a, "counter"_a);

  module.def(
      "fill_normal",
      [](py::array out, StreamWords stream, std::uint64_t first) {
        const int parts = parts_of(out.dtype());
        const Index count = out.size() * parts;
        with_real(out.dtype(), [&](auto zero) {
          using Real = decltype(zero);
          Real* values = writable<Real>(out, count);
          const Unlocked unlocked;
          fill_normal(to_stream(stream), first * parts, count, Real(std::sqrt(1.0 / parts)),
                      values);
        });
      },
      "out"_a, "stream"_a, "first"_a);

  module.def(
      "bernoulli",
      [](py::array chances, StreamWords stream) {
        py::array_t<double> out(chances.size());
        draw_bernoulli(to_stream(stream), out.size(), contents<double>(chances, out.size()),
                       out.mutable_data());
        return out;
      },
      "chances"_a, "stream"_a);
}

}  // namespace specinit::bindings
