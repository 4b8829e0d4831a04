// What the kernels' work costs, in nanoseconds of one core with the widest vectors.
//
// These decide how many threads to wake, how often to check for an interrupt, and how to trade one
// kind of work for another. They are rough estimates for AMD Zen cores, and need to be
// right only to about a factor of two. python/specinit/_tuning.py has those of the Python.
#pragma once

namespace specinit::tuning {

constexpr double work_per_thread = 25e3;  // less than this does not repay waking a thread
constexpr double work_per_check = 20e6;   // between two calls of check_interrupt

// ---- For each row of a dense matrix, of `bytes` bytes or `length` reals ----

// A sweep with `width` real vectors. Rows that are not read in place are copied or drawn first.
constexpr double sweep_row(double bytes, int width, bool in_place) {
  return 4 + 2 * width + bytes * (0.004 * width + (in_place ? 0.02 : 0.1));
}
constexpr double accumulate_row(double bytes, double length) {
  return 4 + bytes * (0.03 + 0.001 * length);
}
constexpr int least_split_columns = 120;  // for three products to repay packing a complex row twice
constexpr double compact_row(double bytes) { return 10 + 0.06 * bytes; }
constexpr double norms_row(double length) { return 10 + 0.3 * length; }
constexpr double byte_range_row(double length) { return 3 + 0.03 * length; }
// Rows of bytes are summed as integers for each of up to this many distinct weights. By trial.
constexpr unsigned most_weight_levels = 4;
constexpr int least_columns_for_large_tables = 200;  // which take twice as long to fill
// One signal's sweep through a packed matrix, its map included.
constexpr double packed_row(double length, int parts) { return 4 + 0.009 * length * parts; }

// ---- For each row of a sparse matrix, with `reals` stored reals ----

constexpr double sparse_sweep_row(double reals, int width) { return 5 + reals * (1 + 0.2 * width); }
constexpr double sparse_norms_row(double reals) { return 10 + 2 * reals; }
constexpr double sparse_accumulate_entry(double products) { return 5 + products / 2; }
// The dense accumulation is the faster one above a density of sqrt(this times the entry's bytes).
constexpr double dense_enough_per_byte = 0.002;

// ---- For each number ----

constexpr double normal_byte = 0.1, bernoulli_draw = 2, weight = 0.25, mirrored_real = 0.5;
constexpr double packed_entry = 2, lbfgs_real = 3;

// ---- Eigen-solvers ----

constexpr double orthogonalise_real = 0.3;  // of one vector, against one other
constexpr double basis_byte(int width) { return 0.01 + 0.002 * width; }  // against `width` vectors
constexpr double stored_product(double reals) { return 2000 + 0.08 * reals; }
// Reducing `size` vectors of `parts` reals for each entry, and finding `pairs` of their eigenpairs.
constexpr double rayleigh_ritz(double size, int parts, int pairs) {
  return size * (300.0 * pairs + 0.15 * size * size * parts * parts);
}
// The size up to which such a reduction of the whole matrix beats Lanczos.
constexpr int most_reduced(int parts, int pairs) { return (parts == 1 ? 100 : 70) + 8 * pairs; }
// Lanczos keeps between these numbers of vectors, in no more than this many reals if it can.
constexpr double least_basis = 48, most_basis = 160, most_basis_reals = 8e6;

// ---- Completion at some rank, where each row's moments take `stride` reals ----

constexpr double residual_row = 20;
constexpr double residual_entry(int rank) { return 2 + 0.15 * rank; }
constexpr double prediction(int rank) { return 3 + 0.3 * rank; }
constexpr double regression_row(double rank, double stride) {
  return 30 + 0.05 * rank * rank * rank + stride;
}
constexpr double regression_entry(double stride) { return 1 + 0.08 * stride; }
// For a group of rows in SIMD lanes: the reals written, and the multiply-adds for the covariances.
constexpr double moments_group(double reals, double products) { return 2 * reals + products / 2; }

}  // namespace specinit::tuning
