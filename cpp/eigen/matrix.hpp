// A stored Hermitian matrix as an operator.
#pragma once

#include "eigen/solvers.hpp"

namespace specinit {

Operator matrix_operator(const double* matrix, Index size, int parts);

// Where a direct solution is the cheaper one, makes it the start, which one pass then confirms.
void start_directly_if_small(const double* matrix, const Operator& op, EigenRequest& request);

}  // namespace specinit
