// A stored Hermitian matrix as an operator.
#pragma once

#include "eigen/solvers.hpp"

namespace specinit {

HermitianMap matrix_map(const double* matrix, Index size, int parts);

// Where a direct solution is the cheaper one, makes it the start, which one pass then confirms.
void start_directly_if_small(const double* matrix, const HermitianMap& op, EigenRequest& request);

}  // namespace specinit
