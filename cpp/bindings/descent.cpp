#include "bindings/arrays.hpp"
#include "descent/lbfgs.hpp"
#include "descent/losses.hpp"

namespace specinit::bindings {
namespace {

using Optional = std::optional<py::array>;

// A map over `rows` rows of `width` reals (0 for any), with the arrays that it reads.
struct HeldMap {
  py::object owner;
  Index rows, width;
  std::unique_ptr<RunMap> map;

  void check(Index first, Index count, Index row_width) const {
    require(first >= 0 && first + count <= rows && (width == 0 || width == row_width),
            "The map does not cover these rows.");
  }
};

// Numbers the rows of one part from its place in the whole matrix.
struct Shifted : RowMap {
  Shifted(const RowMap& map, Index first) : map(map), first(first) {}
  RowSums apply(const Index* rows, int count, double* values, int width) const override {
    Index shifted[most_panel_rows];
    for (int i = 0; i < count; ++i) shifted[i] = first + rows[i];
    return map.apply(shifted, count, values, width);
  }
  const RowMap& map;
  Index first;
};

Index reals_in(const py::array& array) { return array.size() * parts_of(array.dtype()); }

HeldMap weighting(py::array weights) {
  return {weights, weights.size(), 0,
          std::make_unique<Weighting>(contents<double>(weights, weights.size()))};
}

HeldMap loss(bool amplitude, double smoothing, double offset, double ceiling, py::array targets,
             Optional weights, Optional origin) {
  const Index rows = targets.size(), width = origin ? reals_in(*origin) / rows : 0;
  const LossTerms terms{amplitude,
                        smoothing,
                        offset,
                        ceiling,
                        contents<double>(targets, rows),
                        contents<double>(weights, rows),
                        contents<double>(origin, rows * width)};
  return {py::make_tuple(targets, weights, origin), rows, width, std::make_unique<Loss>(terms)};
}

HeldMap channel(std::array<double, 3> mix, double variance, py::array amplitudes, py::array scales,
                py::array prior, py::array posterior) {
  const Index rows = amplitudes.size(), width = parts_of(prior.dtype());
  const ChannelTerms terms{mix,
                           variance,
                           contents<double>(amplitudes, rows),
                           contents<double>(scales, rows),
                           writable<double>(prior, rows * width),
                           writable<double>(posterior, rows * width)};
  return {py::make_tuple(amplitudes, scales, prior, posterior), rows, width,
          std::make_unique<Channel>(terms)};
}

py::tuple to_tuple(RowSums sums) { return py::make_tuple(sums.value, sums.misfit); }

// `values` is (runs, rows, columns), and only each run need be contiguous.
py::tuple apply(const HeldMap& held, py::array values, Index first) {
  const Index runs = values.shape(0), count = values.shape(1), spacing = values.strides(0);
  const Index width = values.shape(2) * parts_of(values.dtype());
  held.check(first, runs * count, width);
  return to_tuple(with_real(values.dtype(), [&](auto zero) {
    using Real = decltype(zero);
    Real* data = writable<Real>(values[py::int_(0)].cast<py::array>(), count * width);
    const Unlocked unlocked;
    RowSums sums;
    for (Index run = 0; run < runs; ++run, data += spacing / Index(sizeof(Real)))
      sums += held.map->apply_to_array(first + run * count, count, data, int(width));
    return sums;
  }));
}

py::tuple sweep(const HeldMap& held, const HeldDesign& matrix, py::array vectors, Index first) {
  const Shape shape = matrix.design->shape;
  const int count = int(vectors.shape(0));
  held.check(first, shape.rows, count * shape.parts);
  py::array out = double_array(shape.parts, {count, shape.columns});
  const Shifted map(*held.map, first);
  const Sweep job{count, contents<double>(vectors, count * shape.length()), &map, nullptr,
                  writable<double>(out, count * shape.length())};
  RowSums sums;
  {
    const Unlocked unlocked;
    sums = matrix.design->sweep(job);
  }
  return py::make_tuple(to_tuple(sums), out);
}

}  // namespace

void bind_descent(py::module_& module) {
  py::class_<HeldMap>(module, "RowMap", py::module_local())
      .def_static("weighting", weighting, "weights"_a)
      .def_static("loss", loss, "amplitude"_a, "smoothing"_a, "offset"_a, "ceiling"_a, "targets"_a,
                  "weights"_a, "origin"_a)
      .def_static("channel", channel, "mix"_a, "variance"_a, "amplitudes"_a, "scales"_a, "prior"_a,
                  "posterior"_a)
      .def("apply", apply, "values"_a, "first_row"_a)
      .def("sweep", sweep, "design"_a, "vectors"_a, "first_row"_a);

  py::class_<LBFGS>(module, "LBFGS", py::module_local())
      .def(py::init([](int memory, py::array start, py::array curvature) {
             const Index size = reals_in(start);
             return LBFGS(size, memory, contents<double>(start, size),
                          contents<double>(curvature, size));
           }),
           "memory"_a, "start"_a, "curvature"_a)
      .def("point", [](const LBFGS& self) { return double_array(1, {self.size}, self.point()); })
      // A view, which the next call of tell overwrites.
      .def("trial",
           [](py::object held) {
             const auto& self = held.cast<const LBFGS&>();
             return py::array_t<double>(self.size, self.trial(), held);
           })
      .def(
          "tell",
          [](LBFGS& self, double value, py::array gradient) {
            const double* slopes = contents<double>(gradient, self.size);
            const Unlocked unlocked;
            return self.tell(value, slopes);
          },
          "value"_a, "gradient"_a)
      .def("rebase", &LBFGS::rebase);
}

}  // namespace specinit::bindings
