#include "bindings/maps.hpp"
#include "descent/lbfgs.hpp"

namespace specinit::bindings {
namespace {

using Optional = std::optional<py::array>;

using Numbers = py::array_t<double, py::array::c_style | py::array::forcecast>;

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

// An array with `length` reals for each signal of the block, or with one such run for them all.
class PerSignal {
 public:
  PerSignal(const Optional& array, Index length, const Selection& chosen) : chosen_(chosen) {
    if (!array) return;
    const Index runs = reals_in(*array) / length;
    data_ = contents<double>(*array, runs * length), stride_ = runs == 1 ? 0 : length;
    if (runs != 1) chosen.check(runs);
  }
  double* operator[](Index i) const { return const_cast<double*>(data_) + chosen_[i] * stride_; }

 private:
  const Selection& chosen_;
  const double* data_ = nullptr;
  Index stride_ = 0;
};

// Number `term` of signal i. The signals run along the last axis, or share one value.
double number(const Numbers& numbers, Index i, Index term = 0, Index terms = 1) {
  const Index count = numbers.size() / terms;
  require(count == 1 || i < count, "There are fewer numbers than signals.");
  return numbers.data()[term * count + (count == 1 ? 0 : i)];
}

Index rows_in(const py::array& array) {
  require(array.ndim() > 0 && array.size() > 0, "A map needs at least one row.");
  return array.shape(array.ndim() - 1);
}

HeldMap weighting(py::array weights) {
  const Index signals = weights.ndim() == 2 ? weights.shape(0) : 1;
  HeldMap held{weights, weights.shape(weights.ndim() - 1), 0, {}};
  const double* values = contents<double>(weights, signals * held.rows);
  for (Index i = 0; i < signals; ++i)
    held.maps.push_back(std::make_shared<Weighting>(values + i * held.rows));
  return held;
}

HeldMap loss(bool amplitude, double smoothing, Numbers offset, Numbers ceiling, py::array targets,
             Optional weights, Optional origin, Optional which) {
  const Selection chosen(which);
  const Index rows = rows_in(targets), width = origin ? reals_in(*origin) / targets.size() : 0;
  require(!origin || width > 0, "The origin has too few rows.");
  const PerSignal y(targets, rows, chosen), w(weights, rows, chosen);
  const PerSignal centre(origin, rows * width, chosen);
  HeldMap held{py::make_tuple(targets, weights, origin), rows, width, {}};
  for (Index i = 0; i < chosen.count; ++i)
    held.maps.push_back(
        std::make_shared<Loss>(LossTerms{amplitude, smoothing, number(offset, chosen[i]),
                                         number(ceiling, chosen[i]), y[i], w[i], centre[i]}));
  return held;
}

HeldMap channel(Numbers mix, Numbers variance, py::array amplitudes, py::array scales,
                py::array prior, py::array posterior, Optional which) {
  const Selection chosen(which);
  const Index rows = rows_in(amplitudes), width = reals_in(prior) / amplitudes.size();
  require(width == 1 || width == 2, "Messages are for real or complex projections.");
  for (const py::array& message : {prior, posterior})
    writable<double>(message, amplitudes.size() * width);
  const PerSignal b(amplitudes, rows, chosen), row_scales(scales, rows, chosen);
  const PerSignal p(prior, rows * width, chosen), z(posterior, rows * width, chosen);
  HeldMap held{py::make_tuple(amplitudes, scales, prior, posterior), rows, width, {}};
  for (Index i = 0; i < chosen.count; ++i) {
    const std::array shares{number(mix, i, 0, 3), number(mix, i, 1, 3), number(mix, i, 2, 3)};
    held.maps.push_back(std::make_shared<Channel>(
        ChannelTerms{shares, number(variance, i), b[i], row_scales[i], p[i], z[i]}));
  }
  return held;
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
    const RunMap& map = held.only();
    const Unlocked unlocked;
    RowSums sums;
    for (Index run = 0; run < runs; ++run, data += spacing / Index(sizeof(Real)))
      sums += map.apply_to_array(first + run * count, count, data, int(width));
    return sums;
  }));
}

py::tuple sweep(const HeldMap& held, const HeldDesign& matrix, py::array vectors, Index first) {
  const Shape shape = matrix.design->shape;
  const int count = int(vectors.shape(0));
  held.check(first, shape.rows, count * shape.parts);
  py::array out = double_array(shape.parts, {count, shape.columns});
  const Shifted map(held.only(), first);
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
                  "weights"_a, "origin"_a, "which"_a)
      .def_static("channel", channel, "mix"_a, "variance"_a, "amplitudes"_a, "scales"_a, "prior"_a,
                  "posterior"_a, "which"_a)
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
