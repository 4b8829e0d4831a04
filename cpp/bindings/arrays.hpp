// Typed views of NumPy arrays. Nothing is converted here, so no copy is hidden.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>
#include <complex>
#include <optional>
#include <vector>

#include "base/design.hpp"
#include "bindings/gil.hpp"
#include "random/normal.hpp"

namespace specinit::bindings {

namespace py = pybind11;
using namespace py::literals;

using StreamWords = std::array<std::uint64_t, 2>;

inline Stream to_stream(StreamWords words) { return {words[0], words[1]}; }

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

inline int parts_of(const py::dtype& dtype) { return dtype.kind() == 'c' ? 2 : 1; }

// Calls body(Real()) with the real type that makes up a floating or complex dtype.
template <class Body>
auto with_real(const py::dtype& dtype, Body&& body) {
  const Index bytes = dtype.itemsize() / parts_of(dtype);
  require((dtype.kind() == 'f' || dtype.kind() == 'c') && dtype.byteorder() != '>' &&
              (bytes == 4 || bytes == 8),
          "The kernel takes native float32, float64, complex64 or complex128.");
  return bytes == 4 ? body(float()) : body(double());
}

// The contents of a contiguous array of `size` values of T, or of complex numbers made of them.
template <class T>
const T* contents(const py::array& array, Index size) {
  const char kind = array.dtype().kind();
  const int parts = parts_of(array.dtype());
  require((array.flags() & py::array::c_style) && array.itemsize() == Index(sizeof(T)) * parts &&
              std::is_floating_point_v<T> == (kind == 'f' || kind == 'c') &&
              array.size() * parts == size,
          "The kernel was given an array of the wrong type, size or layout.");
  return static_cast<const T*>(array.data());
}

template <class T>
const T* contents(const std::optional<py::array>& array, Index size) {
  return array ? contents<T>(*array, size) : nullptr;
}

template <class T>
T* writable(const py::array& array, Index size) {
  require(array.writeable(), "The kernel was given a read-only output.");
  return const_cast<T*>(contents<T>(array, size));
}

// A new float64 or complex128 array, filled from `values` if they are given.
inline py::array double_array(int parts, std::vector<Index> shape, const double* values = nullptr) {
  const auto dtype = parts == 2 ? py::dtype::of<std::complex<double>>() : py::dtype::of<double>();
  py::array array(dtype, std::move(shape));
  // NumPy's own copy would release the GIL, outside the care of gil.hpp.
  if (values) std::copy_n(values, array.size() * parts, static_cast<double*>(array.mutable_data()));
  return array;
}

// A design, with the Python objects that own its memory.
struct HeldDesign {
  py::object owner;
  std::unique_ptr<Design> design;
};

void bind_random(py::module_& module);
void bind_elementwise(py::module_& module);
void bind_designs(py::module_& module);
void bind_eigen(py::module_& module);
void bind_descent(py::module_& module);
void bind_blocks(py::module_& module);
void bind_completion(py::module_& module);

}  // namespace specinit::bindings
