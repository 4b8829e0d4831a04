// The lower triangle of sum z_i a_i a_i^H.
//
// A panel of rows is scaled by sqrt|z| and packed once, in strips one SIMD vector wide, positive
// weights first. That one copy is both factors of the product. Each panel is summed in the
// precision of A and then added to a double-precision total, so a long stream does not drift.
#include <numeric>
#include <vector>

#include "dense/lookahead.hpp"
#include "dense/rows.hpp"
#include "dense/schedule.hpp"

namespace specinit {
namespace {

constexpr int tile_rows = vector_registers == 32 ? 8 : 4, tile_vectors = 3;
constexpr Index level1_bytes = 32 << 10, level2_bytes = vector_bytes == 64 ? 480 << 10 : 192 << 10;
// Up to this size each worker keeps a total of its own; above it they share the tiles of one.
constexpr Index most_private_bytes = 3 << 20;

// to[0 .. count) += scale * v
template <class Real>
SPECINIT_INLINE void add_to_total(double* to, Vec<Real> v, double scale, Index count) {
  if (count >= lanes<Real>) {
    for (int i = 0; i < lanes<Real>; ++i) to[i] += scale * v[i];
  } else {
    for (int i = 0; i < count; ++i) to[i] += scale * v[i];
  }
}

template <class Real>
class PackedRows {
 public:
  // `workers` share the packing.
  PackedRows(const Rows<Real>& source, int workers)
      : source_(source),
        length_(source.shape.length()),
        depth_(int(std::min<Index>(depth_for(length_), source.shape.rows))),
        strip_((depth_ | 1) * lanes<Real>),
        packed_(Buffer<Real>::zeros(strips() * strip_)),
        scratch_(source.scratch_size(depth_)),
        lengths_(workers) {}

  int depth() const { return depth_; }

  // Chooses the panel's rows, their places and their factors. False when no rows are left.
  bool select(RowCursor& cursor, const double* weights) {
    count_ = cursor.take(which_, depth_);
    int front = 0, back = count_;
    for (int i = 0; i < count_; ++i) {
      const double weight = weights[which_[i]];
      const bool positive = weight > 0;
      back -= !positive;
      place_[i] = positive ? front : back;
      front += positive;
      factor_[i] = std::abs(weight);
    }
    for (int i = 0; i < count_; ++i) factor_[i] = std::sqrt(factor_[i]);
    positives_ = front;
    if (is_single) gain_ = gain_for(largest_magnitude(factor_, count_));
    return count_ > 0;
  }

  void pack() {
    const int parts = int(lengths_.size());
    on_each_worker(parts, [&](int part) {
      const int first = count_ * part / parts, last = count_ * (part + 1) / parts;
      source_.fetch(which_ + first, last - first, scratch_.data() + source_.scratch_size(first),
                    rows_ + first);
      pack_part<Real>(part, parts);
    });
    // Half of single precision's exponents, which leaves the rest for sums and for small entries.
    const double trace = lengths().trace;
    if (!is_single || (0x1p-60 < trace && trace < 0x1p60)) return;

    double peak = 0;
    for (int i = 0; i < count_; ++i)
      peak = std::max(peak, factor_[i] * largest_magnitude(rows_[i], length_));
    gain_ = gain_for(peak);
    on_each_worker(parts, [&](int part) { pack_part<double>(part, parts); });
  }

  // About the norm of sum b_i b_i^H over the packed rows b_i, as it counts in a long sum.
  //
  // That is the trace times the mean squared cosine between rows: trace / n for isotropic rows, and
  // the whole trace for parallel ones. One long row spreads its rounding errors over all entries,
  // where they add up like a random matrix, to its squared length over sqrt(n).
  double size() const {
    const auto [trace, longest] = lengths();
    if (longest == 0) return 0;
    constexpr int most_pairs = 8;  // enough to tell 1 / n from 1
    const int half = count_ / 2, pairs = std::min(half, most_pairs);
    double aligned = 0, possible = 0;
    for (int pair = 0; pair < pairs; ++pair) {
      const int i = pair * half / pairs, j = i + half;
      aligned += std::pow(dot(i, j) / longest, 2);
      possible += dot(i, i) / longest * (dot(j, j) / longest);
    }
    const double squared_cosine = possible > 0 ? aligned / possible : 1;
    return (squared_cosine * trace + longest / std::sqrt(length_)) / gain_ / gain_;
  }

  // The rows that the cursor will yield next, to be prefetched while this panel is multiplied.
  Lookahead<Real> upcoming(RowCursor cursor) {
    if (!source_.in_place()) return {};
    const int count = cursor.take(which_, depth_);
    source_.fetch(which_, count, nullptr, rows_);
    return {rows_, count, length_};
  }

  // The side of a square of the total whose strips stay in the level 2 cache.
  Index square_side() const {
    constexpr Index unit = std::lcm(tile_rows, tile_vectors * lanes<Real>);
    return std::clamp<Index>(level2_bytes / (depth_ * sizeof(Real)) / unit, 1, 20) * unit;
  }

  // Adds the part of one square that lies on or below the diagonal.
  void add_square(Index top, Index left, Index side, double* total, Lookahead<Real>& ahead) const {
    for (Index row = top; row < std::min(length_, top + side); row += tile_rows) {
      const Index right = std::min({left + side, row + tile_rows, length_});
      for (Index column = left; column < right;) {
        const Index rest = ceil_div(right - column, lanes<Real>);
        // Two tiles of two vectors beat one of three and one of one.
        const int vectors = rest == tile_vectors + 1 ? 2 : int(std::min<Index>(rest, tile_vectors));
        with_constant<tile_vectors>(vectors,
                                    [&](auto v) { add_tile<v>(row, column, total, ahead); });
        column += vectors * lanes<Real>;
      }
    }
  }

 private:
  static constexpr bool is_single = std::is_same_v<Real, float>;

  // The sum of some packed rows' squared lengths, and a bound on the greatest. Workers write these
  // for every panel, so they must not share a cache line.
  struct alignas(cache_line) Lengths {
    double trace = 0, longest = 0;
  };

  template <class Factor>
  void pack_part(int part, int parts) {
    using Scaled = Vec<Factor, lanes<Real>>;
    const Index length = length_, strip = strip_;
    Vec<Real> trace = {}, longest = {};
    for (int i = count_ * part / parts; i < count_ * (part + 1) / parts; ++i) {
      const Factor factor = Factor(gain_ * factor_[i]);
      Real* to = packed_.data() + place_[i] * lanes<Real>;
      Vec<Real> square = {};
      for_each_vector(rows_[i], length, [&](Index, Vec<Real> v) {
        v = __builtin_convertvector(factor * __builtin_convertvector(v, Scaled), Vec<Real>);
        store(to, v);
        square += v * v;
        to += strip;
      });
      trace += square;
      longest = square > longest ? square : longest;
    }
    lengths_[part] = {sum(trace), sum(longest)};
  }

  Lengths lengths() const {
    Lengths all;
    for (const Lengths& part : lengths_)
      all.trace += part.trace, all.longest = std::max(all.longest, part.longest);
    return all;
  }

  double dot(int i, int j) const {
    Vec<Real> total = {};
    for (Index at = 0; at < ceil_div(length_, lanes<Real>) * strip_; at += strip_)
      total += load(&packed_[at + i * lanes<Real>]) * load(&packed_[at + j * lanes<Real>]);
    return sum(total);
  }

  static Index depth_for(Index length) {
    const Index fitting = level1_bytes / (padded<Real>(length) * sizeof(Real));
    return std::min<Index>(fitting >= 64 ? fitting : 2048 / sizeof(Real), most_panel_rows);
  }
  Index strips() const { return ceil_div(ceil_div(length_, tile_rows) * tile_rows, lanes<Real>); }

  template <int Vectors>
  [[gnu::noinline]] void add_tile(Index row, Index column, double* total,
                                  Lookahead<Real>& shared) const {
    const Index strip = strip_, length = length_;
    const int parts = source_.shape.parts, live = int(std::min<Index>(tile_rows, length - row));
    double* const corner = total + row / parts * length + column;
    for (int r = 0; r < live / parts; ++r)
      for (int j = 0; j < Vectors * lanes<Real> + 7; j += 8)
        __builtin_prefetch(corner + r * length + j, 1, 2);

    const Real* left = packed_.data() + row / lanes<Real> * strip + row % lanes<Real>;
    const Real* right = packed_.data() + column / lanes<Real> * strip;
    Vec<Real> sums[tile_rows][Vectors] = {};
    Lookahead<Real> lookahead = shared;
    const auto add_samples = [&](int samples, auto negative) __attribute__((always_inline)) {
      for (int s = 0; s < samples; ++s, left += lanes<Real>, right += lanes<Real>) {
        Vec<Real> entries[Vectors];
        SPECINIT_UNROLL
        for (int v = 0; v < Vectors; ++v) entries[v] = load(right + v * strip);
        SPECINIT_UNROLL
        for (int r = 0; r < tile_rows; ++r) {
          const Real factor = left[r / lanes<Real> * strip + r % lanes<Real>];
          SPECINIT_UNROLL
          for (int v = 0; v < Vectors; ++v)
            sums[r][v] =
                negative ? sums[r][v] - factor * entries[v] : sums[r][v] + factor * entries[v];
        }
        lookahead.template step<1>();
      }
    };
    add_samples(positives_, std::false_type());
    add_samples(count_ - positives_, std::true_type());
    shared = lookahead;

    const double scale = 1 / gain_ / gain_;
    with_constant<2>(parts, [&](auto step) __attribute__((always_inline)) {
      SPECINIT_UNROLL
      for (int r = 0; r < tile_rows; r += step) {
        SPECINIT_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          // conj(a) b = Re(a) b - i Im(a) b
          const Vec<Real> cell =
              step == 1 ? sums[r][v] : sums[r][v] + times_minus_i(sums[r | 1][v]);
          if (r < live)
            add_to_total<Real>(corner + r / step * length + v * lanes<Real>, cell, scale,
                               length - column - v * lanes<Real>);
        }
      }
    });
  }

  const Rows<Real>& source_;
  Index length_;
  int depth_, count_ = 0, positives_ = 0;
  Index strip_;
  double gain_ = 1;
  Buffer<Real> packed_, scratch_;
  std::vector<Lengths> lengths_;  // one for each worker's part
  Index which_[most_panel_rows];
  int place_[most_panel_rows];
  double factor_[most_panel_rows];
  const Real* rows_[most_panel_rows];
};

template <class Real>
double work_per_row(Index length) {
  return slowdown * tuning::accumulate_row(length * sizeof(Real), length);
}

// Small n: workers take different rows.
template <class Real>
double accumulate_by_rows(const Rows<Real>& source, const double* weights, double* total,
                          int workers) {
  const Index length = source.shape.length(), size = source.shape.columns * length;
  std::vector<PackedRows<Real>> per_worker;
  std::vector<Buffer<double>> totals;
  std::vector<double> sizes(workers);
  per_worker.reserve(workers);
  for (int w = 0; w < workers; ++w) {
    per_worker.emplace_back(source, 1);
    totals.push_back(Buffer<double>::zeros(w > 0 ? size : 0));
  }
  split_rows(workers, source.shape.rows, weights, work_per_row<Real>(length),
             [&](int worker, RowCursor cursor) {
               PackedRows<Real>& packed = per_worker[worker];
               double* to = worker > 0 ? totals[worker].data() : total;
               const Index side = packed.square_side();
               double share = 0;
               while (packed.select(cursor, weights)) {
                 packed.pack();
                 share += packed.size();
                 Lookahead<Real> lookahead = packed.upcoming(cursor);
                 for (Index left = 0; left < length; left += side)
                   for (Index top = left; top < length; top += side)
                     packed.add_square(top, left, side, to, lookahead);
               }
               sizes[worker] += share;
             });
  for (int w = 1; w < workers; ++w)
    for (Index i = 0; i < size; ++i) total[i] += totals[w][i];
  return std::accumulate(sizes.begin(), sizes.end(), 0.0);
}

// Large n: workers take different squares of the total, so memory does not grow with their number.
template <class Real>
double accumulate_by_squares(const Rows<Real>& source, const double* weights, double* total,
                             int workers) {
  const Index length = source.shape.length(), rows = source.shape.rows;
  PackedRows<Real> packed(source, workers);
  const auto count = [&](Index side) { return ceil_div(length, side); };
  constexpr Index unit = std::lcm(tile_rows, tile_vectors * lanes<Real>);
  Index side = packed.square_side();
  while (side > unit && count(side) * count(side) < 16 * workers) side -= unit;
  // A task is a run of squares along the same rows, so that workers do not pull neighbouring cache
  // lines of the total from each other. The shortest come last, where they even out the workers.
  struct Run {
    Index top, first, last;
  };
  std::vector<Run> runs;
  const Index longest = side * ceil_div(count(side) * count(side), 4 * workers);
  for (Index top = (count(side) - 1) * side; top >= 0; top -= side)
    for (Index first = 0; first <= top; first += longest)
      runs.push_back({top, first, std::min(first + longest, top + side)});
  const double work_per_run = packed.depth() * work_per_row<Real>(length) / runs.size();

  RowCursor cursor(weights, 0, rows, rows, 0);
  double size = 0;
  while (packed.select(cursor, weights)) {
    packed.pack();
    size += packed.size();
    share_tasks(workers, runs.size(), work_per_run, [&](Index task, int) {
      Lookahead<Real> none;
      for (Index left = runs[task].first; left < runs[task].last; left += side)
        packed.add_square(runs[task].top, left, side, total, none);
    });
    check_interrupt();
  }
  return size;
}

}  // namespace

template <class Real>
double accumulate_rows(const Rows<Real>& source, const double* weights, double* total) {
  const Index rows = source.shape.rows, length = source.shape.length();
  if (rows == 0) return 0;
  const int workers = threads_for(rows * work_per_row<Real>(length));
  const Index total_bytes = source.shape.columns * length * sizeof(double);
  if (total_bytes <= most_private_bytes && (workers == 1 || rows >= workers * length / 2))
    return accumulate_by_rows(source, weights, total, workers);
  return accumulate_by_squares(source, weights, total, workers);
}

template double accumulate_rows(const Rows<float>&, const double*, double*);
template double accumulate_rows(const Rows<double>&, const double*, double*);

}  // namespace specinit
