// The lower triangle of sum z_i a_i a_i^T for rows of 8-bit integers, such as genotypes or the
// patterns of a micromirror device. Both methods do less than one multiply-add for each term.
#include <array>
#include <limits>

#include "dense/triangle.hpp"

namespace specinit {
namespace {

// Rows, with the least and the greatest of their entries.
template <class Byte>
struct BoundedRows {
  const Rows<Byte>& rows;
  Shape shape;
  int low, high;
  int magnitude() const { return std::max(-low, high); }
};

// What both kinds of panel share: the choice of rows, and their reading in groups of Group.
template <class Byte, int Depth, int Group>
class BytePanel {
 public:
  BytePanel(const BoundedRows<Byte>& source, int workers)
      : source_(source),
        n_(source.shape.columns),
        depth_(int(std::min<Index>(Depth, ceil_div(source.shape.rows, Group) * Group))),
        workers_(workers),
        scratch_(source.rows.scratch_size(depth_)),
        zeros_(Buffer<Byte>::zeros(n_)) {}

  Index extent() const { return n_; }
  int depth() const { return depth_; }

  bool select(RowCursor& cursor, const double* weights) {
    count_ = cursor.take(which_, depth_);
    for (int i = 0; i < groups() * Group; ++i) weights_[i] = i < count_ ? weights[which_[i]] : 0;
    return count_ > 0;
  }

  // A bound is enough, since sums in double precision have digits to spare.
  double size() const {
    double total = 0;
    for (int i = 0; i < count_; ++i) total += std::abs(weights_[i]);
    return total * n_ * source_.magnitude() * source_.magnitude();
  }

  Lookahead<Byte> upcoming(RowCursor) const { return {}; }

 protected:
  int groups() const { return int(ceil_div(count_, Group)); }

  // Calls body(group, rows). Rows of zeros fill the last group.
  template <class Body>
  void for_each_group(Body&& body) {
    on_each_worker(workers_, [&](int part) {
      const int first = groups() * part / workers_, last = groups() * (part + 1) / workers_;
      const int top = first * Group, count = std::max(0, std::min(count_, last * Group) - top);
      source_.rows.fetch(which_ + top, count, scratch_.data() + source_.rows.scratch_size(top),
                         rows_ + top);
      std::fill(rows_ + top + count, rows_ + last * Group, zeros_.data());
      for (int group = first; group < last; ++group) body(group, rows_ + group * Group);
    });
  }

  const BoundedRows<Byte>& source_;
  const Index n_;
  const int depth_, workers_;
  int count_ = 0;
  double weights_[Depth];

 private:
  Buffer<Byte> scratch_, zeros_;
  Index which_[Depth];
  const Byte* rows_[Depth];
};

// For equal weights: exact sums of products of 16-bit integers, two rows at a time.
//
// With two Fields, for entries of at most 2, one factor is a_j + 2^13 a_k. A sum then holds those
// for both columns, since the first stays below 2^12.
template <class Byte, int Fields>
class IntegerPanel : public BytePanel<Byte, 896, 2> {
  using Base = BytePanel<Byte, 896, 2>;
  using Base::n_, Base::depth_;
  using Sums = Vec<std::int32_t>;
  static constexpr int width = lanes<std::int32_t>, field_bits = 13;
  static constexpr int tile_rows = vector_registers == 32 ? 8 : 4;
  static constexpr int tile_vectors = vector_registers == 32 ? 3 : 2;

 public:
  static constexpr Index unit = std::lcm(Fields, tile_vectors) * width;

  IntegerPanel(const BoundedRows<Byte>& source, int workers)
      : Base(source, workers),
        strips_(ceil_div(n_, Fields * width) * Fields),
        strip_((depth_ / 2 | 1) * 2 * width),
        right_(strips_ * strip_),
        left_(Fields == 2 ? strips_ / 2 * strip_ : 0) {}

  void pack() {
    this->for_each_group([&](int pair, const Byte* const* rows) {
      const Index n = n_, strip = strip_;
      for (Index s = 0; s < strips_; s += Fields) {
        Vec<std::int16_t> pairs[Fields];
        for (int f = 0; f < Fields; ++f) {
          const Index at = std::min(n, (s + f) * width);
          pairs[f] = byte_pairs(rows[0] + at, rows[1] + at, n - at);
          store(&right_[(s + f) * strip + 2 * width * pair], pairs[f]);
        }
        if constexpr (Fields == 2)
          store(&left_[s / 2 * strip + 2 * width * pair], pairs[0] + pairs[1] * (1 << field_bits));
      }
    });
  }

  Index square_side() const {
    return std::clamp<Index>(level2_bytes / (2 * depth_) / unit, 1, 20) * unit;
  }

  void add_square(Index top, Index left, Index side, double* total, Lookahead<Byte>&) const {
    for (Index first = top; first < std::min(n_, top + side); first += Fields * width)
      for (Index row = first; row < std::min(n_, first + width); row += tile_rows) {
        const Index right = std::min({left + side, row + (Fields - 1) * width + tile_rows, n_});
        for_each_tile<tile_vectors, width>(left, right, [&](Index column, auto vectors) {
          this->template add_tile<vectors>(row, column, total);
        });
      }
  }

 private:
  template <int Vectors>
  [[gnu::noinline]] void add_tile(Index row, Index column, double* total) const {
    const Index n = n_, strip = strip_;
    for (int f = 0; f < Fields; ++f)
      for (Index r = row + f * width; r < std::min(n, row + f * width + tile_rows); ++r)
        for (int j = 0; j < Vectors * width + 7; j += 8)
          __builtin_prefetch(total + r * n + column + j, 1, 2);

    const std::int16_t* left = (Fields == 2 ? left_ : right_).data();
    const std::int16_t* right = right_.data() + column / width * strip;
    left += row / (Fields * width) * strip + 2 * (row % width);
    Sums sums[tile_rows][Vectors] = {};
    for (int pair = this->groups(); pair > 0; --pair, left += 2 * width, right += 2 * width) {
      Sums entries[Vectors];
      SPECINIT_UNROLL
      for (int v = 0; v < Vectors; ++v) entries[v] = load_pairs(right + v * strip);
      SPECINIT_UNROLL
      for (int r = 0; r < tile_rows; ++r) {
        const Sums factors = repeat_pair(left + 2 * r);
        SPECINIT_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] += pair_products(entries[v], factors);
      }
    }

    const double weight = this->weights_[0];
    const auto add = [&](Index r, Index c, Sums cell) __attribute__((always_inline)) {
      if (r < n) add_to_total(total + r * n + c, cell, weight, n - c);
    };
    SPECINIT_UNROLL
    for (int r = 0; r < tile_rows; ++r) {
      SPECINIT_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        if constexpr (Fields == 2) {
          const Sums upper = (sums[r][v] + (1 << (field_bits - 1))) >> field_bits;
          add(row + width + r, column + v * width, upper);
          sums[r][v] -= upper * (1 << field_bits);
        }
        add(row + r, column + v * width, sums[r][v]);
      }
    }
  }

  const Index strips_, strip_;
  Buffer<std::int16_t> right_, left_;
};

// For entries of two values, under any weights. In a group of Bits rows, column j has one of
// 2^Bits patterns. A table of the weighted sum of the rows for each pattern turns Bits
// multiply-adds into one addition (Arlazarov, Dinic, Kronrod and Faradzev, 1970).
template <class Byte, int Bits>
class TablePanel : public BytePanel<Byte, 384 * Bits, Bits> {
  using Base = BytePanel<Byte, 384 * Bits, Bits>;
  using Base::n_, Base::source_;
  // So many tables of so many columns fit the level 1 cache.
  static constexpr int tables = 6, columns = 16, vectors = columns / lanes<double>;
  static constexpr Index most_side = 1024;
  using Table = Vec<double>[1 << Bits][vectors];

 public:
  static constexpr Index unit = columns;

  TablePanel(const BoundedRows<Byte>& source, int workers)
      : Base(source, workers),
        stride_(padded<std::uint8_t>(n_) | cache_line),
        patterns_(Buffer<std::uint8_t>::zeros((this->depth_ / Bits + tables) * stride_)) {}

  void pack() {
    this->for_each_group([&](int group, const Byte* const* given) {
      const Byte *rows[Bits], high = Byte(source_.high);
      std::copy_n(given, Bits, rows);
      std::uint8_t* patterns = &patterns_[group * stride_];
      const Index n = n_;
#pragma omp simd
      for (Index j = 0; j < n; ++j) {
        std::uint8_t pattern = 0;
        SPECINIT_UNROLL
        for (int k = 0; k < Bits; ++k) pattern |= rows[k][j] == high ? spacing << k : 0;
        patterns[j] = pattern;
      }
    });
  }

  Index square_side() const { return most_side; }

  void add_square(Index top, Index left, Index side, double* total, Lookahead<Byte>&) const {
    const Index bottom = std::min(n_, top + side);
    for (Index column = left; column < std::min(bottom, left + side); column += columns)
      add_strip(std::max(top, column), bottom, column, total);
  }

 private:
  // Patterns are stored times 8, so that an address is nearly the pattern times a machine's scale.
  static constexpr int spacing = 8;

  void add_strip(Index top, Index bottom, Index column, double* total) const {
    Vec<double> sums[most_side][vectors];
    Table table[tables];
    std::memset(sums, 0, (bottom - top) * sizeof sums[0]);
    for (int first = 0; first < this->groups(); first += tables) {
      const std::uint8_t* patterns[tables];
      for (int t = 0; t < tables; ++t) {
        fill(table[t], first + t, column);
        patterns[t] = &patterns_[(first + t) * stride_ + top];
      }
      for (Index j = 0; j < bottom - top; ++j) {
        Vec<double> row[vectors];
        SPECINIT_UNROLL
        for (int v = 0; v < vectors; ++v) row[v] = sums[j][v];
        SPECINIT_UNROLL
        for (int t = 0; t < tables; ++t) {
          const double* entry = (const double*)table[t] + patterns[t][j] * Index(columns / spacing);
          SPECINIT_UNROLL
          for (int v = 0; v < vectors; ++v) row[v] += load(entry + v * lanes<double>);
        }
        SPECINIT_UNROLL
        for (int v = 0; v < vectors; ++v) sums[j][v] = row[v];
      }
    }
    for (Index j = top; j < bottom; ++j)
      for (Index v = 0, c = column; v < vectors; ++v, c += lanes<double>)
        add_to_total(total + j * n_ + c, sums[j - top][v], 1, n_ - c);
  }

  SPECINIT_INLINE void fill(Table& table, int group, Index column) const {
    if (group >= this->groups()) return void(std::memset(table, 0, sizeof table));
    const double low = source_.low, high = source_.high, *weights = this->weights_ + group * Bits;
    for (int v = 0; v < vectors; ++v) {
      Vec<std::int64_t> patterns;
      for (int i = 0; i < lanes<double>; ++i)
        patterns[i] = patterns_[group * stride_ + column + v * lanes<double> + i];
      Vec<double> rows[Bits], all = {};
      SPECINIT_UNROLL
      for (int k = 0; k < Bits; ++k) {
        rows[k] = weights[k] *
                  ((patterns & spacing << k) != 0 ? Vec<double>{} + high : Vec<double>{} + low);
        all += rows[k];
        rows[k] *= high - low;
      }
      fill_from<Bits>(table, v, 0, low * all, rows);
    }
  }

  // Depth first, so that the partial sums stay in registers.
  template <int Left>
  SPECINIT_INLINE static void fill_from(Table& table, int v, int pattern, Vec<double> sum,
                                        const Vec<double>* rows) {
    if constexpr (Left == 0) {
      table[pattern][v] = sum;
    } else {
      fill_from<Left - 1>(table, v, pattern, sum, rows);
      fill_from<Left - 1>(table, v, pattern + (1 << (Left - 1)), sum + rows[Left - 1], rows);
    }
  }

  const Index stride_;
  Buffer<std::uint8_t> patterns_;
};

// The least and the greatest of map(entry), over the rows of nonzero weight.
template <class Byte, class Map>
std::pair<int, int> range_of(const Rows<Byte>& source, const double* weights, Map map) {
  const Index n = source.shape.columns;
  const double work_per_row = tuning::byte_range_row(n);
  const int workers = threads_for(source.shape.rows * work_per_row), panel = source.panel_rows();
  constexpr Byte least = std::numeric_limits<Byte>::min(), most = std::numeric_limits<Byte>::max();
  std::vector<Byte> lows(workers, most), highs(workers, least);
  const Buffer<Byte> scratch(workers * source.scratch_size(panel));
  split_rows(workers, source.shape.rows, weights, work_per_row, [&](int worker, RowCursor cursor) {
    Vec<Byte> low = Vec<Byte>{} + lows[worker], high = Vec<Byte>{} + highs[worker];
    const auto include = [&](Vec<Byte> v) {
      v = map(v), low = v < low ? v : low, high = v > high ? v : high;
    };
    read_panels(source, cursor, panel, &scratch[worker * source.scratch_size(panel)],
                [&](const Index*, const Byte** rows, int count, Lookahead<Byte>&) {
                  for (int i = 0; i < count; ++i)
                    for (Index at = 0; at < n; at += lanes<Byte>)
                      include(load_bytes(rows[i] + at, n - at, rows[i][0]));
                });
    for (int i = 0; i < lanes<Byte>; ++i)
      lows[worker] = std::min<Byte>(lows[worker], low[i]),
      highs[worker] = std::max<Byte>(highs[worker], high[i]);
  });
  return {*std::min_element(lows.begin(), lows.end()),
          *std::max_element(highs.begin(), highs.end())};
}

// The distinct nonzero weights, or more than `most` of them.
std::vector<double> levels_of(const double* weights, Index rows, std::size_t most) {
  std::vector<double> levels{0};
  for (Index i = 0; i < rows && levels.size() <= most + 1; ++i) {
    bool is_known = false;
    for (double level : levels) is_known |= weights[i] == level;
    if (!is_known) levels.push_back(weights[i]);
  }
  return {levels.begin() + 1, levels.end()};
}

}  // namespace

template <class Byte>
std::optional<double> accumulate_bytes(const Rows<Byte>& rows, const double* weights,
                                       double* total) {
  const Index m = rows.shape.rows, n = rows.shape.columns;
  const std::vector<double> levels = levels_of(weights, m, tuning::most_weight_levels);
  if (levels.empty()) return 0.0;
  const auto [low, high] = range_of(rows, weights, [](Vec<Byte> v) { return v; });
  const BoundedRows<Byte> source{rows, rows.shape, low, high};
  const double work_per_row = slowdown * tuning::accumulate_row(2 * n, n);

  if (levels.size() <= tuning::most_weight_levels) {
    std::vector<double> chosen(levels.size() > 1 ? m : 0);
    double size = 0;
    for (double level : levels) {
      for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = weights[i] == level ? level : 0;
      const double* equal = chosen.empty() ? weights : chosen.data();
      size += source.magnitude() <= 2
                  ? add_triangle<IntegerPanel<Byte, 2>>(source, equal, work_per_row, total)
                  : add_triangle<IntegerPanel<Byte, 1>>(source, equal, work_per_row, total);
    }
    return size;
  }
  const auto without_high = [lo = Byte(low), hi = Byte(high)](Vec<Byte> v) {
    return v == hi ? Vec<Byte>{} + lo : v;
  };
  if (high - low > 1 && range_of(rows, weights, without_high).second > low) return std::nullopt;
  return n < tuning::least_columns_for_large_tables
             ? add_triangle<TablePanel<Byte, 4>>(source, weights, work_per_row, total)
             : add_triangle<TablePanel<Byte, 5>>(source, weights, work_per_row, total);
}

template std::optional<double> accumulate_bytes(const Rows<std::int8_t>&, const double*, double*);
template std::optional<double> accumulate_bytes(const Rows<std::uint8_t>&, const double*, double*);

}  // namespace specinit
