// Sweeps and L-BFGS for many signals at once.
#include <deque>

#include "bindings/maps.hpp"
#include "descent/lbfgs.hpp"
#include "packed/packed.hpp"

namespace specinit::bindings {
namespace {

PackedDesign pack(py::array matrix, py::array factors) {
  require(matrix.ndim() == 2, "The matrix needs two axes.");
  const Shape shape{matrix.shape(0), matrix.shape(1), parts_of(matrix.dtype())};
  const float* values = contents<float>(matrix, shape.rows * shape.length());
  const double* row_factors = contents<double>(factors, shape.rows);
  const Unlocked unlocked;
  return PackedDesign(shape, values, row_factors);
}

// Without a map, the projections. With one, its two sums for each signal, and the adjoint's image.
py::object sweep(const PackedDesign& design, py::array vectors, const HeldMap* held) {
  const Index signals = vectors.shape(0), rows = design.shape.rows, columns = design.shape.columns;
  const int parts = parts_of(vectors.dtype());
  require(parts >= design.shape.parts, "A complex matrix takes complex vectors.");
  std::vector<const RunMap*> maps;
  if (held) {
    held->check(0, rows, parts);
    const bool shared = Index(held->maps.size()) != signals;
    for (Index k = 0; k < signals; ++k)
      maps.push_back(shared ? &held->only() : held->maps[k].get());
  }
  py::array out = double_array(parts, {signals, held ? columns : rows});
  std::vector<RowSums> sums(signals);
  const BlockSweep job{signals,
                       parts,
                       contents<double>(vectors, signals * columns * parts),
                       held ? maps.data() : nullptr,
                       sums.data(),
                       writable<double>(out, out.size() * parts)};
  {
    const Unlocked unlocked;
    design.sweep(job);
  }
  if (!held) return out;
  py::array_t<double> both({Index(2), signals});
  for (Index k = 0; k < signals; ++k)
    both.mutable_at(0, k) = sums[k].value, both.mutable_at(1, k) = sums[k].misfit;
  return py::make_tuple(both, out);
}

// Independent searches, of which only those in `which` take a step.
class LBFGSBlock {
 public:
  LBFGSBlock(int memory, py::array starts, py::array curvature)
      : size_(curvature.size()), parts_(parts_of(starts.dtype())) {
    const double* values = contents<double>(starts, starts.shape(0) * size_);
    for (Index k = 0; k < starts.shape(0); ++k)
      searches_.emplace_back(size_, memory, values + k * size_, contents<double>(curvature, size_));
  }

  py::array read(py::array which, bool trial) const {
    const Selection chosen = checked(which);
    py::array out = double_array(parts_, {chosen.count, size_ / parts_});
    double* to = writable<double>(out, chosen.count * size_);
    for (Index i = 0; i < chosen.count; ++i) {
      const LBFGS& search = searches_[chosen[i]];
      std::copy_n(trial ? search.trial() : search.point(), size_, to + i * size_);
    }
    return out;
  }

  py::array_t<bool> tell(py::array which, py::array values, py::array gradients) {
    const Selection chosen = checked(which);
    const double* losses = contents<double>(values, chosen.count);
    const double* slopes = contents<double>(gradients, chosen.count * size_);
    py::array_t<bool> accepted(chosen.count);
    bool* answers = accepted.mutable_data();
    {
      const Unlocked unlocked;
      const double work = tuning::lbfgs_real * size_;
      share_tasks(threads_for(work * chosen.count), chosen.count, work, [&](Index i, int) {
        answers[i] = searches_[chosen[i]].tell(losses[i], slopes + i * size_);
      });
    }
    return accepted;
  }

  void rebase() {
    for (LBFGS& search : searches_) search.rebase();
  }

 private:
  Selection checked(const py::array& which) const {
    const Selection chosen(which);
    chosen.check(Index(searches_.size()));
    return chosen;
  }

  Index size_;
  int parts_;
  std::deque<LBFGS> searches_;
};

}  // namespace

void bind_blocks(py::module_& module) {
  py::class_<PackedDesign>(module, "PackedDesign", py::module_local())
      .def(py::init(&pack), "matrix"_a, "row_factors"_a)
      .def("forward", [](const PackedDesign& self, py::array x) { return sweep(self, x, nullptr); })
      .def("sweep", sweep, "vectors"_a, "map"_a.none(false));

  py::class_<LBFGSBlock, std::unique_ptr<LBFGSBlock>>(module, "LBFGSBlock", py::module_local())
      .def(py::init<int, py::array, py::array>(), "memory"_a, "starts"_a, "curvature"_a)
      .def("points", [](const LBFGSBlock& self, py::array at) { return self.read(at, false); })
      .def("trials", [](const LBFGSBlock& self, py::array at) { return self.read(at, true); })
      .def("tell", &LBFGSBlock::tell, "which"_a, "values"_a, "gradients"_a)
      .def("rebase", &LBFGSBlock::rebase);
}

}  // namespace specinit::bindings
