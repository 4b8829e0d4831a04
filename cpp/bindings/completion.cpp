#include "bindings/arrays.hpp"
#include "sparse/posterior.hpp"

namespace specinit::bindings {
namespace {

using Integers = py::array_t<std::int64_t>;

// Indices are checked in Python, once for all uses.
struct HeldLines {
  py::object owner;
  Lines lines;
  Index partners;
};

HeldLines make_lines(py::array starts, py::array partners, py::array values, Index partner_count) {
  const Lines lines{starts.size() - 1, contents<std::int64_t>(starts, starts.size()),
                    contents<std::int32_t>(partners, values.size()),
                    contents<double>(values, values.size())};
  return {py::make_tuple(starts, partners, values), lines, partner_count};
}

py::tuple group(py::array keys, Index groups) {
  Integers starts(groups + 1), order(keys.size());
  const auto* from = contents<std::int64_t>(keys, keys.size());
  auto *to_starts = starts.mutable_data(), *to_order = order.mutable_data();
  const Index count = keys.size();
  {
    const Unlocked unlocked;
    group_by_key(from, count, groups, to_starts, to_order);
  }
  return py::make_tuple(starts, order);
}

py::array residuals(const HeldLines& held, py::array own, py::array other,
                    std::optional<py::array> pull) {
  const Index rank = own.shape(1), count = held.lines.count;
  py::array squares = double_array(1, {count});
  const double *u = contents<double>(own, count * rank),
               *v = contents<double>(other, held.partners * rank);
  double *to_squares = writable<double>(squares, count),
         *to_pull = pull ? writable<double>(*pull, count * rank) : nullptr;
  {
    const Unlocked unlocked;
    residual_sums(held.lines, int(rank), u, v, to_squares, to_pull);
  }
  return squares;
}

py::array products(py::array rows, py::array columns, py::array left, py::array right) {
  const Index count = rows.size(), rank = left.shape(1);
  py::array out = double_array(1, {count});
  const auto *i = contents<std::int64_t>(rows, count), *j = contents<std::int64_t>(columns, count);
  const double *u = contents<double>(left, left.size()),
               *v = contents<double>(right, right.shape(0) * rank);
  double* to = writable<double>(out, count);
  {
    const Unlocked unlocked;
    products_at(count, i, j, int(rank), u, v, to);
  }
  return out;
}

py::tuple solve(Posterior& self, const HeldLines& held, const Posterior& other, py::array prior,
                py::array pull) {
  const Index rank = other.published_rank();
  require(held.lines.count == self.count && held.partners == other.count && 0 < rank &&
              rank <= self.most_rank,
          "The two sides do not match.");
  py::array means = double_array(1, {self.count, rank}),
            inverse_sum = double_array(1, {rank, rank});
  const double *precision = contents<double>(prior, rank * rank),
               *shift = contents<double>(pull, rank);
  double *to_means = writable<double>(means, means.size()),
         *to_sum = writable<double>(inverse_sum, rank * rank);
  {
    const Unlocked unlocked;
    self.solve(held.lines, other, precision, shift, to_means, to_sum);
  }
  return py::make_tuple(means, inverse_sum);
}

void publish(Posterior& self, py::array means, std::optional<py::array> spread) {
  const Index rank = means.shape(1);
  require(rank <= self.most_rank, "The rank is too high.");
  const double *v = contents<double>(means, self.count * rank),
               *mix = contents<double>(spread, self.solved_rank() * rank);
  const Unlocked unlocked;
  self.publish(v, mix, int(rank));
}

}  // namespace

void bind_completion(py::module_& module) {
  module.def("group_by_key", group, "keys"_a, "groups"_a);
  module.def("products_at", products, "rows"_a, "columns"_a, "left"_a, "right"_a);
  py::class_<HeldLines>(module, "Lines", py::module_local())
      .def(py::init(&make_lines), "starts"_a, "partners"_a, "values"_a, "partner_count"_a)
      .def("residuals", residuals, "own"_a, "other"_a, "pull"_a);
  py::class_<Posterior>(module, "Posterior", py::module_local())
      .def(py::init<Index, int>(), "count"_a, "most_rank"_a)
      .def("solve", solve, "lines"_a, "other"_a, "prior"_a, "pull"_a)
      .def("publish", publish, "means"_a, "spread"_a);
}

}  // namespace specinit::bindings
