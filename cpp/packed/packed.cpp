#include "packed/packed.hpp"

#include "simd/vec.hpp"

namespace specinit {
namespace {

using Sums = Vec<std::int32_t>;

// A tile of the product fills the registers. Its share of the matrix stays in the first cache.
constexpr int tile_vectors = vector_registers == 32 ? 4 : 2, tile_columns = 6;
constexpr int tile_rows = tile_vectors * lanes<float>, depth = 256;
constexpr double longest_norm = 32000;           // rounding adds at most sqrt(depth) / 2
constexpr int most_vectors = 16 * tile_columns;  // for one thread to take through the matrix

constexpr Index rounded_up(Index size, Index unit) { return ceil_div(size, unit) * unit; }

// Writes `values` as integers, and returns the unit that they count. `length` is padded.
double quantise(const float* values, Index length, std::int16_t* integers) {
  float most = 0;
  for (Index first = 0; first < length; first += depth) {
    Vec<float> squares = {};
    for (Index j = first; j < std::min(length, first + depth); j += lanes<float>)
      squares += load(values + j) * load(values + j);
    most = std::max(most, sum(squares));
  }
  const float gain = most > 0 ? float(longest_norm / std::sqrt(most)) : 1;
  for (Index j = 0; j < length; j += lanes<float>)
    store(integers + j, nearest_shorts(gain * load(values + j)));
  return 1.0 / gain;
}

// out[c][i] += sum_j tile[j][i] . vectors[c][j], where each item is a pair of integers.
void add_tile(const std::int16_t* tile, Index pairs, const std::int16_t* vectors, Index stride,
              float* out, Index height, const char* ahead, Index ahead_step) {
  Sums sums[tile_columns][tile_vectors] = {};
  for (Index j = 0; j < pairs; ++j, tile += 2 * tile_rows, ahead += ahead_step) {
    __builtin_prefetch(ahead, 0, 2);
    Sums rows[tile_vectors];
    SPECINIT_UNROLL
    for (int v = 0; v < tile_vectors; ++v) rows[v] = load_pairs(tile + 2 * v * lanes<float>);
    SPECINIT_UNROLL
    for (int c = 0; c < tile_columns; ++c) {
      const Sums pair = repeat_pair(vectors + c * stride + 2 * j);
      SPECINIT_UNROLL
      for (int v = 0; v < tile_vectors; ++v) sums[c][v] += pair_products(rows[v], pair);
    }
  }
  SPECINIT_UNROLL
  for (int c = 0; c < tile_columns; ++c) {
    SPECINIT_UNROLL
    for (int v = 0; v < tile_vectors; ++v) {
      float* to = out + c * height + v * lanes<float>;
      store(to, load(to) + __builtin_convertvector(sums[c][v], Vec<float>));
    }
  }
}

}  // namespace

PackedMatrix::PackedMatrix(Shape given, const float* values, const double* factors, bool adjoint)
    : shape(adjoint ? Shape{given.columns, given.rows, given.parts} : given),
      // An odd number of cache lines keeps the vectors of a tile in different sets.
      stride_((padded<std::int16_t>(shape.length()) / 32 | 1) * 32),
      height_(rounded_up(shape.rows, tile_rows) + padded<float>(1)),
      entries_(Buffer<std::int16_t>::zeros((height_ + tile_rows) * stride_)),
      before_(shape.columns),
      after_(shape.rows) {
  const int parts = shape.parts;
  const Index across = adjoint ? given.length() : parts, down = adjoint ? parts : given.length();
  // Factors go through single precision before the adjoint, so their own unit is taken out.
  const double gain = gain_for(largest_magnitude(factors, given.rows));
  for (Index j = 0; j < shape.columns; ++j) before_[j] = adjoint ? gain * factors[j] : 1;

  const Index pairs = ceil_div(shape.length(), 2), tiles = ceil_div(shape.rows, tile_rows);
  const double work = tuning::packed_entry * tile_rows * shape.length();
  const int workers = threads_for(work * tiles);
  const auto rows = Buffer<float>::zeros(workers * stride_);
  const Buffer<std::int16_t> integers(workers * stride_);
  share_tasks(workers, tiles, work, [&](Index tile, int worker) {
    float* row = &rows[worker * stride_];
    for (Index i = tile * tile_rows; i < std::min(shape.rows, (tile + 1) * tile_rows); ++i) {
      for (Index j = 0; j < shape.columns; ++j) {
        const float* entry = values + i * down + j * across;
        row[j * parts] = entry[0];
        if (parts == 2) row[j * parts + 1] = adjoint ? -entry[1] : entry[1];
      }
      const double unit = quantise(row, stride_, &integers[worker * stride_]);
      after_[i] = adjoint ? unit / gain : unit * factors[i];
      std::int16_t* to = &entries_[2 * (tile * pairs * tile_rows + i % tile_rows)];
      for (Index j = 0; j < pairs; ++j)
        std::copy_n(&integers[worker * stride_ + 2 * j], 2, to + 2 * j * tile_rows);
    }
  });
}

PackedMatrix::Workspace::Workspace(const PackedMatrix& matrix, int vectors)
    : inputs(Buffer<std::int16_t>::zeros(rounded_up(vectors, tile_columns) * matrix.stride_)),
      embedded(Buffer<float>::zeros(2 * matrix.stride_)),
      outputs(rounded_up(vectors, tile_columns) * matrix.height_),
      units(vectors) {}

// The real and imaginary parts of a . x are a . (Re x, -Im x) and a . (Im x, Re x) for a complex a.
void PackedMatrix::put(Workspace& space, int signal, int parts, const double* values) const {
  const Index count = shape.columns;
  const double* factors = before_.data();
  const double gain = gain_for(largest_magnitude(values, count * parts));
  float *first = space.embedded.data(), *second = first + stride_;
  if (parts == 1) {
    for (Index j = 0; j < count; ++j) first[j] = float(gain * factors[j] * values[j]);
  } else if (shape.parts == 1) {
    for (Index j = 0; j < count; ++j) {
      first[j] = float(gain * factors[j] * values[2 * j]);
      second[j] = float(gain * factors[j] * values[2 * j + 1]);
    }
  } else {
    for (Index j = 0; j < count; ++j) {
      const float re = float(gain * factors[j] * values[2 * j]);
      const float im = float(gain * factors[j] * values[2 * j + 1]);
      first[2 * j] = re, first[2 * j + 1] = -im, second[2 * j] = im, second[2 * j + 1] = re;
    }
  }
  for (int part = 0, at = signal * parts; part < parts; ++part, ++at)
    space.units[at] = quantise(first + part * stride_, stride_, &space.inputs[at * stride_]) / gain;
}

void PackedMatrix::multiply(Workspace& space, int vectors) const {
  const Index pairs = ceil_div(shape.length(), 2), groups = ceil_div(vectors, tile_columns);
  std::fill_n(space.outputs.data(), groups * tile_columns * height_, 0.0f);
  const std::int16_t* tile = entries_.data();
  // The next share of the matrix is fetched a little at a time, while this one is in use.
  const Index step = std::min<Index>(cache_line, ceil_div(4 * tile_rows, groups));
  for (Index i = 0; i < shape.rows; i += tile_rows) {
    for (Index j = 0; j < pairs; j += depth / 2) {
      const Index count = std::min<Index>(depth / 2, pairs - j);
      const std::int16_t* next = tile + 2 * tile_rows * count;
      for (Index g = 0, c = 0; g < groups; ++g, c += tile_columns)
        add_tile(tile, count, &space.inputs[c * stride_ + 2 * j], stride_,
                 &space.outputs[c * height_ + i], height_, (const char*)next + g * count * step,
                 step);
      tile = next;
    }
  }
}

void PackedMatrix::get(const Workspace& space, int signal, int parts, double* values) const {
  with_constant<2>(parts, [&](auto width) {
    const float* outputs = &space.outputs[signal * width * height_];
    const double *factors = after_.data(), *units = &space.units[signal * width];
    const double first = units[0], last = units[width - 1];
    const Index offset = (width - 1) * height_, count = shape.rows;
    for (Index i = 0; i < count; ++i) {
      values[i * width] = first * factors[i] * outputs[i];
      if (width == 2) values[i * width + 1] = last * factors[i] * outputs[offset + i];
    }
  });
}

void PackedDesign::sweep(const BlockSweep& job) const {
  if (job.signals == 0) return;
  const int parts = job.parts;
  const double work = slowdown * shape.rows * tuning::packed_row(shape.length(), parts);
  const int workers = int(std::min<Index>(job.signals, threads_for(work * job.signals)));
  // Equal groups of whole tiles, and as many for each worker.
  const Index tasks = rounded_up(ceil_div(job.signals * parts, most_vectors), workers);
  const Index group = rounded_up(ceil_div(job.signals, tasks), tile_columns / parts);

  struct Scratch {
    PackedMatrix::Workspace forward, adjoint;
    Buffer<double> projections;
  };
  std::vector<Scratch> scratch;
  for (int w = 0, vectors = int(group) * parts; w < workers; ++w)
    scratch.push_back(
        {{forward_, vectors}, {adjoint_, vectors}, Buffer<double>(shape.rows * parts)});

  share_tasks(workers, ceil_div(job.signals, group), work * group, [&](Index task, int worker) {
    auto& [there, back, projections] = scratch[worker];
    const Index first = task * group, size = shape.columns * parts;
    const int count = int(std::min(group, job.signals - first));
    for (int k = 0; k < count; ++k) forward_.put(there, k, parts, job.vectors + (first + k) * size);
    forward_.multiply(there, count * parts);
    if (!job.maps) {
      for (int k = 0; k < count; ++k)
        forward_.get(there, k, parts, job.out + (first + k) * shape.rows * parts);
      return;
    }
    for (int k = 0; k < count; ++k) {
      double* u = projections.data();
      forward_.get(there, k, parts, u);
      job.sums[first + k] = job.maps[first + k]->apply_to_array(0, shape.rows, u, parts);
      adjoint_.put(back, k, parts, u);
    }
    adjoint_.multiply(back, count * parts);
    for (int k = 0; k < count; ++k) adjoint_.get(back, k, parts, job.out + (first + k) * size);
  });
}

}  // namespace specinit
