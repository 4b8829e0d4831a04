#include "bindings/arrays.hpp"
#include "eigen/matrix.hpp"
#include "eigen/reduced.hpp"
#include "eigen/small.hpp"

namespace specinit::bindings {
namespace {

// On first use, so that importing the package stays quick.
void load_lapack() {
  if (lapack_dstevx) return;
  const py::object routines =
      py::module_::import("scipy.linalg.cython_lapack").attr("__pyx_capi__");
  lapack_dstevd = reinterpret_cast<Dstevd*>(py::capsule(routines["dstevd"]).get_pointer());
  lapack_dstevx = reinterpret_cast<Dstevx*>(py::capsule(routines["dstevx"]).get_pointer());
}

py::object call(py::handle function, py::handle argument) {
  PyObject* result =
      sleeping_at_exit([&] { return PyObject_CallOneArg(function.ptr(), argument.ptr()); });
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

// The operator is a Hermitian array, or a function from a block of vectors to their products.
py::tuple top_eigenpairs(py::object source, Index dimension, bool complex, double work, int threads,
                         const std::string& solver, int count, int block, double tolerance,
                         double rounding, double tie, Index max_passes, StreamWords stream,
                         std::optional<py::array> start) {
  require(0 < count && count <= dimension &&
              (count <= block || (solver != "power" && count < block * max_passes)),
          "The block is too small.");
  load_lapack();
  const int parts = complex ? 2 : 1;
  const Index length = dimension * parts;
  EigenRequest request{count, block, tolerance, rounding, tie, max_passes, to_stream(stream), {}};
  if (start) {
    const double* vectors = contents<double>(start, start->shape(0) * length);
    request.start.assign(vectors, vectors + start->shape(0) * length);
  }

  const double* matrix = nullptr;
  HermitianMap op{
      dimension, parts, work, threads, [&](const double* vectors, int size, double* out) {
        const Locked locked;
        const py::array products = call(source, double_array(parts, {size, dimension}, vectors));
        std::copy_n(contents<double>(products, size * length), size * length, out);
      }};
  if (py::isinstance<py::array>(source)) {
    matrix = contents<double>(source.cast<py::array>(), dimension * length);
    op = matrix_map(matrix, dimension, parts);
  }

  EigenResult result;
  {
    const Unlocked unlocked;
    if (matrix && solver == "auto") start_directly_if_small(matrix, op, request);
    result = solver == "power" ? block_power(op, request) : lanczos(op, request);
  }
  const Index found = result.values.size();
  return py::make_tuple(double_array(1, {found}, result.values.data()),
                        double_array(parts, {found, dimension}, result.vectors.data()),
                        double_array(1, {found}, result.residuals.data()), result.norm,
                        result.passes, result.converged, result.stalled);
}

py::tuple trial(Index dimension, py::array projections, py::array weights, int count, bool single,
                StreamWords stream, double most_bytes) {
  load_lapack();
  const Index kept = weights.size();
  const int parts = parts_of(projections.dtype());
  require(kept > 0, "A trial needs a row of nonzero weight.");
  const TrialRequest request{dimension,
                             kept,
                             parts,
                             count,
                             contents<double>(projections, kept * parts),
                             contents<double>(weights, kept),
                             single,
                             to_stream(stream),
                             most_bytes};
  TrialResult result;
  {
    const Unlocked unlocked;
    result = reduced_trial(request);
  }
  return py::make_tuple(result.alignment, result.values);
}

}  // namespace

void bind_eigen(py::module_& module) {
  py::register_local_exception<NotFinite>(module, "NotFinite", PyExc_FloatingPointError);
  module.def("top_eigenpairs", top_eigenpairs, "source"_a, "dimension"_a, "complex"_a, "work"_a,
             "threads"_a, "solver"_a, "count"_a, "block"_a, "tolerance"_a, "rounding"_a, "tie"_a,
             "max_passes"_a, "stream"_a, "start"_a);
  module.def("reduced_trial", trial, "dimension"_a, "projections"_a, "weights"_a, "count"_a,
             "single"_a, "stream"_a, "most_bytes"_a);
}

}  // namespace specinit::bindings
