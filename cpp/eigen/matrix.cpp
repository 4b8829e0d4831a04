#include "eigen/matrix.hpp"

#include "dense/design.hpp"
#include "dense/row_maps.hpp"
#include "eigen/small.hpp"

namespace specinit {
namespace {

// Lays out a row-major matrix of real or complex entries one column after another.
void by_columns(const double* matrix, Index rows, int columns, int parts, double* out) {
  for (int c = 0; c < columns; ++c)
    for (Index i = 0; i < rows; ++i)
      for (int p = 0; p < parts; ++p)
        out[(c * rows + i) * parts + p] = matrix[(i * columns + c) * parts + p];
}

}  // namespace

HermitianMap matrix_map(const double* matrix, Index size, int parts) {
  const std::shared_ptr<Design> design =
      array_design({size, size, parts}, matrix, size * parts, parts);
  const auto apply = [=](const double* vectors, int block, double* out) {
    const Buffer<double> products(size * block * parts);
    const StoreRows store(products.data());
    design->sweep({block, vectors, &store});
    by_columns(products.data(), size, block, parts, out);
  };
  return {size, parts, tuning::stored_product(1.0 * size * size * parts * parts),
          omp_get_max_threads(), apply};
}

void start_directly_if_small(const double* matrix, const HermitianMap& op, EigenRequest& request) {
  const int size = int(op.dimension);
  if (size > tuning::most_reduced(op.parts, request.count)) return;
  request.block = std::min(size, request.count + 1);
  const RitzPairs top = top_of_hermitian(matrix, size, size, op.parts, request.block);
  request.start.resize(top.vectors.values.size());
  by_columns(top.vectors.row(0), size, request.block, op.parts, request.start.data());
}

}  // namespace specinit
