#include "bindings/arrays.hpp"
#include "dense/design.hpp"
#include "dense/row_maps.hpp"
#include "sparse/csr.hpp"

namespace specinit::bindings {
namespace {

HeldDesign from_array(py::array array) {
  require(array.ndim() == 2 && array.shape(1) > 0, "A design is a matrix with columns.");
  const Shape shape{array.shape(0), array.shape(1), parts_of(array.dtype())};
  const auto of_bytes = [&](auto byte) {
    const auto* data = static_cast<const decltype(byte)*>(array.data());
    return HeldDesign{array, byte_design(shape, data, array.strides(0), array.strides(1))};
  };
  if (array.itemsize() == 1)
    return array.dtype().kind() == 'i' ? of_bytes(std::int8_t()) : of_bytes(std::uint8_t());
  return {array, with_real(array.dtype(), [&](auto zero) {
            using Real = decltype(zero);
            constexpr Index bytes = sizeof(Real);
            return array_design(shape, static_cast<const Real*>(array.data()),
                                array.strides(0) / bytes, array.strides(1) / bytes);
          })};
}

HeldDesign from_stream(Index rows, Index columns, py::dtype dtype, StreamWords stream,
                       std::uint64_t first_row, std::optional<py::array> first_column) {
  const int parts = parts_of(dtype);
  return {py::cast(first_column), with_real(dtype, [&](auto zero) {
            return gaussian_design<decltype(zero)>({rows, columns, parts}, to_stream(stream),
                                                   first_row,
                                                   contents<double>(first_column, rows * parts));
          })};
}

HeldDesign from_csr(Index width, py::array starts, py::array columns, py::array values) {
  const Shape shape{starts.size() - 1, width, parts_of(values.dtype())};
  const auto build = [&](auto integer) {
    using Int = decltype(integer);
    return with_real(values.dtype(), [&](auto zero) {
      return csr_design(shape, contents<Int>(starts, starts.size()),
                        contents<Int>(columns, values.size()),
                        contents<decltype(zero)>(values, values.size() * shape.parts));
    });
  };
  return {py::make_tuple(starts, columns, values),
          starts.itemsize() == 4 ? build(std::int32_t()) : build(std::int64_t())};
}

RowSums run(const Design& design, const Sweep& job) {
  const Unlocked unlocked;
  return design.sweep(job);
}

py::array forward(const HeldDesign& held, py::array vectors) {
  const Shape shape = held.design->shape;
  const int block = int(vectors.shape(0));
  py::array out = double_array(shape.parts, {shape.rows, block});
  const StoreRows store(writable<double>(out, shape.rows * block * shape.parts));
  run(*held.design, {block, contents<double>(vectors, block * shape.length()), &store});
  return out;
}

py::array adjoint(const HeldDesign& held, py::array values) {
  const Shape shape = held.design->shape;
  const int block = int(values.shape(1));
  py::array out = double_array(shape.parts, {block, shape.columns});
  const LoadRows load(contents<double>(values, shape.rows * block * shape.parts));
  run(*held.design,
      {block, nullptr, &load, nullptr, writable<double>(out, block * shape.length())});
  return out;
}

py::tuple product(const HeldDesign& held, py::array weights, py::array vectors) {
  const Shape shape = held.design->shape;
  const int block = int(vectors.shape(0));
  py::array out = double_array(shape.parts, {block, shape.columns});
  const RowSums size = run(*held.design, {block, contents<double>(vectors, block * shape.length()),
                                          nullptr, contents<double>(weights, shape.rows),
                                          writable<double>(out, block * shape.length())});
  return py::make_tuple(out, size.value);
}

double accumulate(const HeldDesign& held, py::array weights, py::array total) {
  const Shape shape = held.design->shape;
  const double* z = contents<double>(weights, shape.rows);
  double* sums = writable<double>(total, shape.columns * shape.length());
  const Unlocked unlocked;
  return held.design->accumulate(z, sums);
}

HeldDesign compact(const HeldDesign& held, std::optional<py::array> weights) {
  Shape shape = held.design->shape;
  const double* z = contents<double>(weights, shape.rows);
  if (z) shape.rows -= std::count(z, z + shape.rows, 0.0);
  // NumPy asks for huge pages, which makes first touches much cheaper.
  py::array_t<std::int16_t> storage(shape.rows * compact_stride(shape) + cache_line);
  py::array_t<double> scales(shape.rows);
  std::int16_t* entries = aligned(storage.mutable_data());
  {
    double* row_scales = scales.mutable_data();
    const Unlocked unlocked;
    held.design->compact(z, entries, row_scales);
  }
  return {py::make_tuple(storage, scales), compact_design(shape, entries, scales.data())};
}

py::tuple squared_norms(const HeldDesign& held, py::array column_weights, double offset) {
  const Shape shape = held.design->shape;
  py::array_t<double> rows(shape.rows), columns(shape.columns);
  const SquaredNorms job{contents<double>(column_weights, shape.columns), offset,
                         rows.mutable_data(), columns.mutable_data()};
  {
    const Unlocked unlocked;
    held.design->squared_norms(job);
  }
  return py::make_tuple(rows, columns);
}

void mirror(py::array total, double scale, py::array out) {
  const Index n = total.shape(0);
  const int parts = parts_of(total.dtype());
  const double* sums = contents<double>(total, n * n * parts);
  with_real(out.dtype(), [&](auto zero) {
    auto* to = writable<decltype(zero)>(out, n * n * parts);
    const Unlocked unlocked;
    mirror_triangle(n, parts, sums, scale, to);
  });
}

}  // namespace

void bind_designs(py::module_& module) {
  py::class_<HeldDesign>(module, "Design", py::module_local())
      .def_static("from_array", from_array, "array"_a)
      .def_static("from_stream", from_stream, "rows"_a, "columns"_a, "dtype"_a, "stream"_a,
                  "first_row"_a, "first_column"_a = py::none())
      .def_static("from_csr", from_csr, "width"_a, "starts"_a, "columns"_a, "values"_a)
      .def("forward", forward, "vectors"_a)
      .def("adjoint", adjoint, "values"_a)
      .def("product", product, "weights"_a, "vectors"_a)
      .def("accumulate", accumulate, "weights"_a, "total"_a)
      .def("compact", compact, "weights"_a)
      .def("squared_norms", squared_norms, "column_weights"_a, "offset"_a);
  module.def("mirror_triangle", mirror, "total"_a, "scale"_a, "out"_a);
}

}  // namespace specinit::bindings
