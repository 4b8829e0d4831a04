#include "bindings/arrays.hpp"
#include "sparse/posterior.hpp"

namespace specinit::bindings {
namespace {

using Integers = py::array_t<std::int64_t>;

// Indices are checked in Python, once for all uses.
struct HeldCsr {
  py::object owner;
  Csr entries;
  Index columns;
};

HeldCsr make_csr(py::array indptr, py::array indices, py::array values, Index columns) {
  const Csr entries{indptr.size() - 1, contents<std::int64_t>(indptr, indptr.size()),
                    contents<std::int32_t>(indices, values.size()),
                    contents<double>(values, values.size())};
  return {py::make_tuple(indptr, indices, values), entries, columns};
}

py::tuple group(py::array keys, Index groups) {
  Integers indptr(groups + 1), order(keys.size());
  const auto* from = contents<std::int64_t>(keys, keys.size());
  auto *to_starts = indptr.mutable_data(), *to_order = order.mutable_data();
  const Index count = keys.size();
  {
    const Unlocked unlocked;
    group_by_key(from, count, groups, to_starts, to_order);
  }
  return py::make_tuple(indptr, order);
}

py::array residuals(const HeldCsr& held, py::array own, py::array other,
                    std::optional<py::array> weighted) {
  const Index rank = own.shape(1), count = held.entries.count;
  py::array squares = double_array(1, {count});
  const double *u = contents<double>(own, count * rank),
               *v = contents<double>(other, held.columns * rank);
  double *to_squares = writable<double>(squares, count),
         *to_weighted = weighted ? writable<double>(*weighted, count * rank) : nullptr;
  {
    const Unlocked unlocked;
    residual_sums(held.entries, int(rank), u, v, to_squares, to_weighted);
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

py::tuple solve(Posterior& self, const HeldCsr& held, const Posterior& other, py::array prior,
                py::array prior_shift) {
  const Index rank = other.moments_rank();
  require(held.entries.count == self.count && held.columns == other.count && 0 < rank &&
              rank <= self.most_rank,
          "The two sides do not match.");
  py::array means = double_array(1, {self.count, rank}),
            inverse_sum = double_array(1, {rank, rank});
  const double *precision = contents<double>(prior, rank * rank),
               *shift = contents<double>(prior_shift, rank);
  double *to_means = writable<double>(means, means.size()),
         *to_sum = writable<double>(inverse_sum, rank * rank);
  {
    const Unlocked unlocked;
    self.solve(held.entries, other, precision, shift, to_means, to_sum);
  }
  return py::make_tuple(means, inverse_sum);
}

void set_moments(Posterior& self, py::array means, std::optional<py::array> spread) {
  const Index rank = means.shape(1);
  require(rank <= self.most_rank, "The rank is too high.");
  const double *v = contents<double>(means, self.count * rank),
               *mix = contents<double>(spread, self.solved_rank() * rank);
  const Unlocked unlocked;
  self.set_moments(v, mix, int(rank));
}

}  // namespace

void bind_completion(py::module_& module) {
  module.def("group_by_key", group, "keys"_a, "groups"_a);
  module.def("products_at", products, "rows"_a, "columns"_a, "left"_a, "right"_a);
  py::class_<HeldCsr>(module, "Csr", py::module_local())
      .def(py::init(&make_csr), "indptr"_a, "indices"_a, "values"_a, "columns"_a)
      .def("residuals", residuals, "own"_a, "other"_a, "weighted"_a);
  py::class_<Posterior>(module, "Posterior", py::module_local())
      .def(py::init<Index, int>(), "count"_a, "most_rank"_a)
      .def("solve", solve, "entries"_a, "other"_a, "prior"_a, "shift"_a)
      .def("set_moments", set_moments, "means"_a, "spread"_a);
}

}  // namespace specinit::bindings
