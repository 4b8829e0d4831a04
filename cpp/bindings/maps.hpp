// Row maps, as Python holds them.
#pragma once

#include "bindings/arrays.hpp"
#include "descent/losses.hpp"

namespace specinit::bindings {

// One map for each signal, over `rows` rows of `width` reals (0 for any), with what they read.
struct HeldMap {
  py::object owner;
  Index rows, width;
  std::vector<std::shared_ptr<RunMap>> maps;

  void check(Index first, Index count, Index row_width) const {
    require(first >= 0 && first + count <= rows && (width == 0 || width == row_width),
            "The map does not cover these rows.");
  }
  const RunMap& only() const {
    require(maps.size() == 1, "The map is for many signals.");
    return *maps[0];
  }
};

// The signals that take part, as indices into a block. Without any, there is just one signal.
class Selection {
 public:
  explicit Selection(const std::optional<py::array>& which)
      : count(which ? which->size() : 1), indices_(contents<std::int64_t>(which, count)) {}

  Index operator[](Index i) const { return indices_ ? indices_[i] : 0; }
  void check(Index size) const {
    for (Index i = 0; i < count; ++i)
      require(0 <= (*this)[i] && (*this)[i] < size, "The block has no such signal.");
  }

  const Index count;

 private:
  const std::int64_t* indices_;
};

}  // namespace specinit::bindings
