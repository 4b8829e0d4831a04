// The lower triangle of sum z_i a_i a_i^H.
//
// A panel of rows is scaled by sqrt|z| and packed once, in strips one SIMD vector wide, positive
// weights first. That one copy is both factors of the product. Each panel is summed in the
// precision of A and then added to a double-precision total, so a long stream does not drift.
//
// A short complex row is read as a real one of twice the length, which takes four products for each
// entry. Long rows x + iy are split into planes, and take three, as in Karatsuba's method. With
// P = x^T x, Q = y^T y and R = (x - y)^T (x + y), the sum is P + Q + i (R - P + Q).
#include "dense/triangle.hpp"

namespace specinit {
namespace {

constexpr int tile_rows = vector_registers == 32 ? 8 : 4, tile_vectors = 3;

template <class Real, bool Split>
class PackedRows {
 public:
  static constexpr Index unit = std::lcm(tile_rows, tile_vectors* lanes<Real>);

  // `workers` share the packing.
  PackedRows(const Rows<Real>& source, int workers)
      : source_(source),
        n_(Split ? source.shape.columns : source.shape.length()),
        length_(source.shape.length()),
        depth_(int(std::min<Index>(depth_for(n_), source.shape.rows))),
        strip_((depth_ | 1) * lanes<Real>),
        plane_(strips() * strip_),
        packed_(Buffer<Real>::zeros(planes * plane_)),
        scratch_(source.scratch_size(depth_)),
        lengths_(workers) {}

  Index extent() const { return n_; }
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
    const Index column_bytes = (Split ? 3 : 1) * depth_ * sizeof(Real);
    return std::clamp<Index>(level2_bytes / column_bytes / unit, 1, 20) * unit;
  }

  // Adds the part of one square that lies on or below the diagonal.
  void add_square(Index top, Index left, Index side, double* total, Lookahead<Real>& ahead) const {
    for (Index row = top; row < std::min(n_, top + side); row += tile_rows)
      for_each_tile<tile_vectors, lanes<Real>>(
          left, std::min({left + side, row + tile_rows, n_}),
          [&](Index column, auto vectors) { add_tile<vectors>(row, column, total, ahead); });
  }

 private:
  static constexpr bool is_single = std::is_same_v<Real, float>;
  static constexpr int planes = Split ? 4 : 1,
                       step = Split ? 2 : 1;  // x, and then y, x - y and x + y

  // The sum of some packed rows' squared lengths, and a bound on the greatest. Workers write these
  // for every panel, so they must not share a cache line.
  struct alignas(cache_line) Lengths {
    double trace = 0, longest = 0;
  };

  template <class Factor>
  void pack_part(int part, int parts) {
    using Scaled = Vec<Factor, lanes<Real>>;
    const Index length = length_, strip = strip_;
    [[maybe_unused]] const Index plane = plane_;
    Vec<Real> trace = {}, longest = {};
    for (int i = count_ * part / parts; i < count_ * (part + 1) / parts; ++i) {
      const Factor factor = Factor(gain_ * factor_[i]);
      Real* to = packed_.data() + place_[i] * lanes<Real>;
      Vec<Real> square = {};
      const auto scaled = [&](Vec<Real> v) __attribute__((always_inline)) {
        v = __builtin_convertvector(factor * __builtin_convertvector(v, Scaled), Vec<Real>);
        square += v * v;
        return v;
      };
      if constexpr (!Split) {
        for_each_vector(rows_[i], length,
                        [&](Index, Vec<Real> v) { store(to, scaled(v)), to += strip; });
      } else {
        for_each_complex_vector(rows_[i], length, [&](Vec<Real> x, Vec<Real> y) {
          x = scaled(x), y = scaled(y);
          store(to, x), store(to + plane, y);
          store(to + 2 * plane, x - y), store(to + 3 * plane, x + y);
          to += strip;
        });
      }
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
    for (Index at = 0; at < step * plane_; at += strip_)
      total += load(&packed_[at + i * lanes<Real>]) * load(&packed_[at + j * lanes<Real>]);
    return sum(total);
  }

  static Index depth_for(Index n) {
    const Index fitting = level1_bytes / (planes * padded<Real>(n) * sizeof(Real));
    return std::min<Index>(fitting >= 64 ? fitting : 2048 / sizeof(Real), most_panel_rows);
  }
  Index strips() const { return ceil_div(ceil_div(n_, tile_rows) * tile_rows, lanes<Real>); }

  template <int Vectors>
  [[gnu::noinline]] void add_tile(Index row, Index column, double* total,
                                  Lookahead<Real>& ahead) const {
    const Index length = length_, room = length - step * column;
    const int parts = source_.shape.parts / step;  // rows of the tile for each row of the total
    const int live = int(std::min<Index>(tile_rows, n_ - row)) / parts;
    double* const corner = total + row / parts * length + step * column;
    for (int r = 0; r < live; ++r)
      for (int j = 0; j < step * Vectors * lanes<Real> + 7; j += 8)
        __builtin_prefetch(corner + r * length + j, 1, 2);

    const double scale = 1 / gain_ / gain_;
    const auto add = [&](int r, int v, Vec<Real> cell) __attribute__((always_inline)) {
      if (r < live)
        add_to_total(corner + r * length + v * lanes<Real>, cell, scale, room - v * lanes<Real>);
    };
    if constexpr (!Split) {
      // conj(a) b = Re(a) b - i Im(a) b
      multiply<Vectors>(row, column, 0, 0, ahead,
                        [&](int r, int v, auto& sums) __attribute__((always_inline)) {
                          if (parts == 1)
                            add(r, v, sums[r][v]);
                          else if (r % 2 == 0)
                            add(r / 2, v, sums[r][v] + times_minus_i(sums[r | 1][v]));
                        });
    } else {
      Vec<Real> sums[3][tile_rows][Vectors];
      for (int p = 0; p < 3; ++p)
        multiply<Vectors>(row, column, p, p + p / 2, ahead,
                          [&](int r, int v, auto& tile) { sums[p][r][v] = tile[r][v]; });
      const auto& [P, Q, R] = sums;
      for (int r = 0; r < live; ++r)
        for (int v = 0; v < Vectors; ++v) {
          Vec<Real> first = P[r][v] + Q[r][v], second = R[r][v] - P[r][v] + Q[r][v];
          interleave(first, second);
          add(r, 2 * v, first), add(r, 2 * v + 1, second);
        }
    }
  }

  // Calls take(r, v, tile) for each vector in one tile of the product of two planes.
  template <int Vectors, class Take>
  SPECINIT_INLINE void multiply(Index row, Index column, int left_plane, int right_plane,
                                Lookahead<Real>& shared, Take&& take) const {
    const Index strip = strip_;
    const Real* left =
        &packed_[left_plane * plane_ + row / lanes<Real> * strip + row % lanes<Real>];
    const Real* right = &packed_[right_plane * plane_ + column / lanes<Real> * strip];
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
    SPECINIT_UNROLL
    for (int r = 0; r < tile_rows; ++r) {
      SPECINIT_UNROLL
      for (int v = 0; v < Vectors; ++v) take(r, v, sums);
    }
  }

  const Rows<Real>& source_;
  Index n_, length_;
  int depth_, count_ = 0, positives_ = 0;
  Index strip_, plane_;
  double gain_ = 1;
  Buffer<Real> packed_, scratch_;
  std::vector<Lengths> lengths_;  // one for each worker's part
  Index which_[most_panel_rows];
  int place_[most_panel_rows];
  double factor_[most_panel_rows];
  const Real* rows_[most_panel_rows];
};

}  // namespace

template <class Real>
double accumulate_rows(const Rows<Real>& source, const double* weights, double* total) {
  const Index length = source.shape.length();
  const double work_per_row = slowdown * tuning::accumulate_row(length * sizeof(Real), length);
  if (source.shape.parts == 2 && source.shape.columns >= tuning::least_split_columns)
    return add_triangle<PackedRows<Real, true>>(source, weights, work_per_row, total);
  return add_triangle<PackedRows<Real, false>>(source, weights, work_per_row, total);
}

template double accumulate_rows(const Rows<float>&, const double*, double*);
template double accumulate_rows(const Rows<double>&, const double*, double*);

}  // namespace specinit
