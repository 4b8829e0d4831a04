// Every kernel on random shapes, strides and dtypes, against plain loops. It needs no Python, so it
// runs under sanitizers and emulators. Arrays have their exact sizes, so that any overrun shows.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>

#include "dense/design.hpp"
#include "dense/row_maps.hpp"
#include "descent/lbfgs.hpp"
#include "descent/losses.hpp"
#include "eigen/matrix.hpp"
#include "eigen/reduced.hpp"
#include "eigen/small.hpp"
#include "elementwise/elementwise.hpp"
#include "packed/packed.hpp"
#include "random/bernoulli.hpp"
#include "sparse/csr.hpp"
#include "sparse/posterior.hpp"

using namespace specinit;
using Values = std::vector<double>;

std::mt19937_64 engine;
int between(int low, int high) { return low + int(engine() % (high - low + 1)); }

Values normals(Index count) {
  Values values(count);
  fill_normal({engine(), 0}, engine() % 1000, count, 1.0, values.data());
  return values;
}

void expect_close(const Values& found, const Values& expected, double tolerance, const char* what) {
  const double scale = 1e-30 + max_abs(expected.data(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i)
    if (!(std::abs(found[i] - expected[i]) <= tolerance * scale)) {
      std::printf("%s: entry %zu is %g, not %g\n", what, i, found[i], expected[i]);
      std::exit(1);
    }
}

Complex entry(const Values& values, int parts, Index at) {
  return {values[at * parts], parts == 2 ? values[2 * at + 1] : 0};
}
void add(Values& values, int parts, Index at, Complex term) {
  values[at * parts] += term.real();
  if (parts == 2) values[2 * at + 1] += term.imag();
}

// Stand in for LAPACK: a bisection that finds nothing, and Jacobi rotations that find all pairs.
void failing(const char*, const char*, Index*, double*, double*, double*, double*, Index*, Index*,
             double*, Index*, double*, double*, Index*, double*, Index*, Index*, Index*) {}

void jacobi(const char*, Index* size, double* diagonal, double* off, double* vectors, Index*,
            double*, Index*, Index*, Index*, Index*) {
  const int n = int(*size);
  Values a(n * n), v(n * n);
  for (int i = 0; i < n; ++i) {
    a[i * n + i] = diagonal[i], v[i * n + i] = 1;
    if (i > 0) a[i * n + i - 1] = a[(i - 1) * n + i] = off[i - 1];
  }
  for (int sweep = 0; sweep < 10; ++sweep)
    for (int p = 0; p < n; ++p)
      for (int q = 0; q < p; ++q) {
        if (std::abs(a[p * n + q]) < 1e-18) continue;
        const double angle = std::atan(2 * a[p * n + q] / (a[p * n + p] - a[q * n + q])) / 2;
        const auto turn = [c = std::cos(angle), s = std::sin(angle)](double& x, double& y) {
          std::tie(x, y) = std::pair(c * x + s * y, c * y - s * x);
        };
        for (int k = 0; k < n; ++k)
          turn(a[p * n + k], a[q * n + k]), turn(v[p * n + k], v[q * n + k]);
        for (int k = 0; k < n; ++k) turn(a[k * n + p], a[k * n + q]);
      }
  std::vector<int> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int i, int j) { return a[i * n + i] < a[j * n + j]; });
  for (int at = 0; at < n; ++at) {
    diagonal[at] = a[order[at] * (n + 1)];
    std::copy_n(&v[order[at] * n], n, vectors + at * n);
  }
}

// `A` holds the design's entries row by row.
void check_design(const Design& design, const Values& A, double tolerance, bool dense) {
  const auto [m, n, parts] = design.shape;
  const int block = between(1, 9);
  Values z = normals(m), V = normals(block * n * parts), D(n * n * parts), product(V.size()),
         rows(m);
  for (Index i = 0; i < m; ++i) {
    z[i] *= between(0, 3) > 0 || i == 0;
    for (Index j = 0; j < n; ++j) {
      rows[i] += std::norm(entry(A, parts, i * n + j));
      for (Index k = 0; k < n && z[i] != 0; ++k)
        add(D, parts, j * n + k,
            z[i] * std::conj(entry(A, parts, i * n + j)) * entry(A, parts, i * n + k));
    }
  }
  for (Index at = 0; at < block * n; ++at)
    for (Index k = 0; k < n; ++k)
      add(product, parts, at, entry(D, parts, at % n * n + k) * entry(V, parts, at / n * n + k));

  Values total(D.size()), out(V.size()), row_sums(m), column_sums(n), ones(n, 1);
  design.accumulate(z.data(), total.data());
  mirror_triangle(n, parts, total.data(), 1, total.data());
  expect_close(total, D, tolerance, "accumulation");
  design.sweep({block, V.data(), nullptr, z.data(), out.data()});
  expect_close(out, product, 30 * tolerance, "product");
  design.squared_norms({ones.data(), 0, row_sums.data(), column_sums.data()});
  expect_close(row_sums, rows, tolerance, "squares");
  if (!dense) return;

  std::vector<std::int16_t> entries(m * compact_stride(design.shape));
  design.compact(nullptr, entries.data(), row_sums.data());
  const Weighting weighting(z.data());
  compact_design(design.shape, entries.data(), row_sums.data())
      ->sweep({block, V.data(), &weighting, nullptr, out.data()});
  expect_close(out, product, 3e-3, "16-bit product");
}

template <class Real>
void check_designs(Shape shape) {
  const auto [m, n, parts] = shape;
  const double tolerance = sizeof(Real) == 4 ? 3e-5 : 1e-13;
  const Stream stream{engine(), engine()};
  std::vector<Real> drawn(m * n * parts);
  fill_normal(stream, 3 * n * parts, drawn.size(), Real(std::sqrt(1.0 / parts)), drawn.data());
  Values A(drawn.begin(), drawn.end());
  check_design(*gaussian_design<Real>(shape, stream, 3, nullptr), A, tolerance, true);

  const Index gap = parts * (1 + (between(0, 2) == 0)), by_rows = between(0, 1);
  const Index down = (by_rows ? n : 1) * gap * (between(0, 3) ? 1 : -1);
  const Index across = (by_rows ? 1 : m) * gap * (between(0, 3) ? 1 : -1);
  std::vector<Real> stored((m * n - 1) * gap + parts);
  Real* origin =
      stored.data() - (m - 1) * std::min<Index>(down, 0) - (n - 1) * std::min<Index>(across, 0);
  for (Index at = 0; at < m * n; ++at)
    std::copy_n(&drawn[at * parts], parts, origin + at / n * down + at % n * across);
  check_design(*array_design<Real>(shape, origin, down, across), A, tolerance, true);

  std::vector<std::int32_t> starts{0}, columns;
  std::vector<Real> values;
  for (Index at = 0, odds = between(1, 30); at < m * n; ++at) {
    if (at == 0 || between(0, int(odds)) == 0) {
      columns.push_back(int(at % n));
      values.insert(values.end(), &drawn[at * parts], &drawn[at * parts] + parts);
    } else {
      std::fill_n(&A[at * parts], parts, 0);
    }
    if (at % n == n - 1) starts.push_back(int(columns.size()));
  }
  check_design(*csr_design(shape, starts.data(), columns.data(), values.data()), A, tolerance,
               false);
}

void check_solvers(int n, int parts) {
  Values D = normals(n * n * parts);
  mirror_triangle(n, parts, D.data(), 1, D.data());
  const int count = between(1, std::min(n, 3));
  const Values expected = top_of_hermitian(D.data(), n, n, parts, count).values;
  for (const auto solve : {lanczos, block_power}) {
    const EigenResult found = solve(matrix_map(D.data(), n, parts),
                                    {count, count + 2, 1e-9, 1e-13, 1e-10, 5000, {1, 2}, {}});
    expect_close(found.values, expected, 1e-9, "eigenvalues");
  }

  // With a single column, the top eigenvalue is sum z |s|^2.
  const Index kept = between(1, 300);
  Values s = normals(kept * parts), z = between(0, 1) ? normals(kept) : Values(kept, 2), sum(1);
  for (Index i = 0; i < kept; ++i) sum[0] += (z[i] *= z[i]) * std::norm(entry(s, parts, i));
  TrialRequest trial{1, kept, parts, 1, s.data(), z.data(), bool(between(0, 1)), {3, 4}, 1e9};
  expect_close(reduced_trial(trial).values, sum, 1e-5, "trial");
  trial.dimension = n;
  expect_close({reduced_trial(trial).alignment}, {0.5}, 1.0001, "alignment");
}

// Each row's projection is its own unknown, so descent must bring |u|^2 to y.
void check_descent(Index rows, int width) {
  Values y = normals(rows), u = normals(rows * width), ones(u.size(), 1), fitted(rows);
  for (double& value : y) value = 1 + value * value;
  const Loss loss({true, 1, 0, 1e300, y.data(), nullptr, nullptr});
  LBFGS search(u.size(), between(1, 5), u.data(), ones.data());
  for (int step = 0; step < 150; ++step) {
    u.assign(search.trial(), search.trial() + u.size());
    const double value = loss.apply_to_array(0, rows, u.data(), width).value;
    search.tell(value, u.data());
  }
  for (Index i = 0; i < rows * width; ++i) fitted[i / width] += std::pow(search.point()[i], 2);
  expect_close(fitted, y, 1e-4, "descent");

  Values prior(u.size()), posterior(u.size()), certain(rows);
  u = ones;
  const Channel channel({{1, 0, 0}, 1e-9, y.data(), ones.data(), prior.data(), posterior.data()});
  channel.apply_to_array(0, rows, u.data(), width);
  for (Index i = 0; i < rows; ++i) fitted[i] = std::abs(entry(posterior, width, i));
  expect_close(fitted, y, 1e-6, "channel");
  draw_bernoulli({5, 6}, rows, y.data(), certain.data());
  expect_close(certain, Values(rows, 1), 0, "bernoulli");
}

void check_packed(Shape shape, int signals) {
  const int parts = between(shape.parts, 2);
  const Values drawn = normals(shape.rows * shape.length()), weights = normals(shape.rows);
  const Values x = normals(signals * shape.columns * parts), factors(shape.rows, 2);
  const std::vector<float> entries(drawn.begin(), drawn.end());
  Values expected(x.size()), found(x.size());
  for (Index k = 0, n = shape.columns; k < signals; ++k)
    for (Index i = 0; i < shape.rows; ++i) {
      Complex u = 0;
      for (Index j = 0; j < n; ++j)
        u += entry(drawn, shape.parts, i * n + j) * entry(x, parts, k * n + j);
      for (Index j = 0; j < n; ++j)
        add(expected, parts, k * n + j,
            4 * weights[i] * u * std::conj(entry(drawn, shape.parts, i * n + j)));
    }
  const Weighting weighting(weights.data());
  const std::vector<const RunMap*> maps(signals, &weighting);
  std::vector<RowSums> sums(signals);
  PackedDesign(shape, entries.data(), factors.data())
      .sweep({signals, parts, x.data(), maps.data(), sums.data(), found.data()});
  expect_close(found, expected, 1e-2, "packed");
}

template <class Byte>
void check_bytes(Shape shape) {
  const Index m = shape.rows, n = shape.columns;
  const int levels = between(0, 1) ? 2 : between(3, 100), low = std::is_signed_v<Byte> ? -1 : 0;
  std::vector<Byte> entries(m * n);
  for (Byte& entry : entries) entry = Byte(low + between(0, levels % 4 == 3 ? 2 : levels - 1));
  Values weights = normals(m), expected(n * n), found(n * n);
  if (between(0, 1))
    for (double& weight : weights) weight = between(-1, 1);
  const bool by_rows = between(0, 1);
  const Index down = by_rows ? n : 1, across = by_rows ? 1 : m;
  byte_design({m, n, 1}, entries.data(), down, across)->accumulate(weights.data(), found.data());
  for (Index j = 0; j < n; ++j) {
    std::fill(&found[j * n] + j + 1, &found[j * n] + n, 0.0);
    for (Index k = 0; k <= j; ++k)
      for (Index i = 0; i < m; ++i)
        expected[j * n + k] +=
            weights[i] * entries[i * down + j * across] * entries[i * down + k * across];
  }
  expect_close(found, expected, 1e-11, "bytes");
}

// A ridge regression's solution has sum_j e_ij v_j = ridge u_i.
void check_completion(Index count, Index partners, int rank) {
  std::vector<std::int64_t> keys(between(1, 3000)), starts(count + 1), order(keys.size());
  std::vector<std::int32_t> columns(keys.size());
  for (auto& key : keys) key = between(0, between(0, int(count) - 1));
  for (auto& column : columns) column = between(0, int(partners) - 1);
  group_by_key(keys.data(), keys.size(), count, starts.data(), order.data());
  const Values y = normals(keys.size()), V = normals(partners * rank);
  const Csr entries{count, starts.data(), columns.data(), y.data()};

  Values ridge(rank * rank), zeros(rank), U(count * rank), weighted(U.size()), squares(count),
      sum(ridge);
  for (int i = 0; i < rank; ++i) ridge[i * (rank + 1)] = 1;
  Posterior own(count, rank), other(partners, rank);
  other.set_moments(V.data(), nullptr, rank);
  own.solve(entries, other, ridge.data(), zeros.data(), U.data(), sum.data());
  own.set_moments(U.data(), ridge.data(), rank);
  residual_sums(entries, rank, U.data(), V.data(), squares.data(), weighted.data());
  expect_close(weighted, U, 1e-8, "completion");
}

int main(int count, char** arguments) {
  lapack_dstevx = failing, lapack_dstevd = jacobi;
  const int rounds = count > 1 ? std::atoi(arguments[1]) : 10;
  for (int round = 0; round < rounds; ++round) {
    omp_set_num_threads(between(1, 5));
    const bool wide = round % 16 == 5;
    const Shape shape{between(1, wide ? 20 : 700), wide ? between(630, 700) : between(1, 70),
                      between(1, 2)};
    check_designs<float>(shape);
    check_designs<double>(shape);
    check_bytes<std::int8_t>(shape);
    check_bytes<std::uint8_t>(shape);
    check_packed(shape, between(1, round % 8 ? 9 : 110));
    check_solvers(between(1, 70), shape.parts);
    check_descent(between(1, 300), shape.parts);
    check_completion(between(1, 70), between(1, 70), between(1, 17));
  }
  std::printf("%d rounds passed\n", rounds);
}
