// A sensing matrix in compressed sparse rows, read in place.
#pragma once

#include "base/design.hpp"

namespace specinit {

template <class Real, class Int>
std::unique_ptr<Design> csr_design(Shape shape, const Int* starts, const Int* columns,
                                   const Real* values);

}  // namespace specinit
