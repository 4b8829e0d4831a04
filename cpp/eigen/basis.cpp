#include "eigen/basis.hpp"

#include "dense/panel.hpp"

namespace specinit {
namespace {

// Vectors are cut into chunks that stay in cache while every basis vector passes by.
constexpr Index chunk_bytes = 8 << 10;
constexpr int panel_rows = 8;
constexpr Index slab_bytes = 24 << 20;  // glibc keeps no freed block above 32 MB

template <class Real>
constexpr Index chunk_length = chunk_bytes / sizeof(Real);

// Calls body(first, rows, count, lookahead) for panels of one chunk of the vectors.
template <class Real, class Body>
void for_each_panel(Real* const* vectors, int count, Index at, Body&& body) {
  for (int first = 0; first < count; first += panel_rows) {
    const int rows = std::min(panel_rows, count - first);
    const Real* pieces[panel_rows];
    for (int i = 0; i < rows; ++i) pieces[i] = vectors[first + i] + at;
    Lookahead<Real> none;
    body(first, pieces, rows, none);
  }
}

// Scratch for one worker: the real vectors that stand for a block of complex or real ones.
template <class Real>
struct Pieces {
  Pieces(int width, Index length)
      : stride(std::min(chunk_length<Real>, padded<Real>(length))),
        scratch(width * stride),
        pointers(width) {}
  Real* own(int c) { return pointers[c] = scratch.data() + c * stride; }

  Index stride;
  Buffer<Real> scratch;
  std::vector<Real*> pointers;
};

template <class Real>
std::vector<Pieces<Real>> pieces_for(int workers, int width, Index length) {
  std::vector<Pieces<Real>> pieces;
  for (int w = 0; w < workers; ++w) pieces.emplace_back(width, length);
  return pieces;
}

// to[c] += sum_i factors(i, c) vectors[i], along one chunk. For complex factors, the sums with the
// imaginary parts are formed apart and then turned by i.
template <class Real>
void combine_chunk(Real* const* vectors, int count, Index at, Index size, const Real* factors,
                   int parts, Pieces<Real>& to) {
  const int width = int(to.pointers.size());
  for (int c = 1; parts == 2 && c < width; c += 2) std::fill_n(to.own(c), size, Real(0));
  for_each_panel(vectors, count, at, [&](int first, auto rows, int panel, auto& lookahead) {
    add_panel(rows, panel, size, factors + first * width, width, to.pointers.data(), lookahead);
  });
  for (int c = 0; parts == 2 && c < width; c += 2) {
    Real* sum = to.pointers[c];
    for_each_vector(to.pointers[c + 1], size, [&](Index j, Vec<Real> v) {
      store(sum + j, load(sum + j) - times_minus_i(v));
    });
  }
}

}  // namespace

template <class Real>
Real* const* Basis<Real>::span(int first, int count) {
  while (int(vectors_.size()) < first + count) {
    // Slabs that double in size get huge pages, or else are reused by the allocator. Vectors that
    // were allocated one by one would spend most of a short solve in page faults.
    const Index stride = padded<Real>(length) + padded<Real>(1);  // keeps them off one cache set
    if (unused_ == 0) {
      const Index fitting = std::max<Index>(1, slab_bytes / (stride * sizeof(Real)));
      unused_ = std::min<Index>(fitting, expected_ + vectors_.size());
      next_ = storage_.emplace_back(unused_ * stride).data();
    }
    std::fill_n(vectors_.emplace_back(next_), stride, Real(0));
    next_ += stride, --unused_;
  }
  return vectors_.data() + first;
}

template <class Real>
void Basis<Real>::swap(int i, int j) {
  span(std::max(i, j), 1);
  std::swap(vectors_[i], vectors_[j]);
}

template <class Real>
typename Basis<Real>::Split Basis<Real>::split_for(int count, int width) const {
  const double work = double(length) * sizeof(Real) * count * tuning::basis_byte(width);
  // The split ignores the number of threads, so that sums do not depend on it.
  const double most =
      std::min({work / tuning::work_per_thread, double(length / chunk_length<Real>), 64.0});
  return {most < 2 ? 1 : 1 << std::ilogb(most), work > tuning::work_per_check * threads_};
}

template <class Real>
template <class Body>
void Basis<Real>::for_each_chunk(Split split, Body&& body) const {
  const Index whole = padded<Real>(length), share = padded<Real>(ceil_div(whole, split.workers));
  // Long work goes one chunk for each thread at a time, with a check in between.
  const Index run = split.is_long ? chunk_length<Real> : share;
  const int group = split.is_long ? threads_ : split.workers;
  for (Index offset = 0; offset < share; offset += run)
    for (int first = 0; first < split.workers; first += group) {
      if (split.is_long) check_interrupt();
      const auto run_chunks = [&](int member) {
        const int worker = first + member;
        const Index end = std::min(whole, worker * share + std::min(share, offset + run));
        for (Index at = worker * share + offset; at < end; at += chunk_length<Real>)
          body(worker, at, std::min(chunk_length<Real>, end - at));
      };
      on_each_worker(std::min(group, split.workers - first), run_chunks, threads_);
    }
}

template <class Real>
Small Basis<Real>::overlaps(int count, const Real* const* x, int block, int first) const {
  const int width = block * parts;
  const Split split = split_for(count, width);
  std::vector<Small> sums(split.workers, Small(count + panel_rows, block, parts));
  auto pieces = pieces_for<Real>(split.workers, width, length);
  for_each_chunk(split, [&](int worker, Index at, Index size) {
    // Re(q^H x) = q . x and Im(q^H x) = q . (-i x)
    auto& piece = pieces[worker];
    for (int c = 0; c < block; ++c) {
      piece.pointers[c * parts] = const_cast<Real*>(x[c]) + at;
      if (parts == 1) continue;
      Real* turned = piece.own(2 * c + 1);
      for_each_vector(x[c] + at, size,
                      [&](Index j, auto v) { store(turned + j, times_minus_i(v)); });
    }
    double* products = sums[worker].row(count);
    for_each_panel(
        vectors_.data() + first, count, at, [&](int top, auto rows, int panel, auto& lookahead) {
          dot_panel(rows, panel, size, piece.pointers.data(), width, products, lookahead);
          for (int i = 0; i < panel * width; ++i) sums[worker].row(top)[i] += products[i];
        });
  });
  Small total(count, block, parts);
  for (const Small& share : sums)
    for (std::size_t i = 0; i < total.values.size(); ++i) total.values[i] += share.values[i];
  return total;
}

template <class Real>
void Basis<Real>::add_combinations(const Small& c, double scale, Real* const* x, int first) const {
  const int width = c.columns * parts;
  const Split split = split_for(c.rows, width);
  std::vector<Real> factors(c.values.size());
  for (std::size_t i = 0; i < factors.size(); ++i) factors[i] = Real(scale * c.values[i]);
  auto pieces = pieces_for<Real>(split.workers, width, length);
  for_each_chunk(split, [&](int worker, Index at, Index size) {
    for (int j = 0; j < c.columns; ++j) pieces[worker].pointers[j * parts] = x[j] + at;
    combine_chunk(vectors_.data() + first, c.rows, at, size, factors.data(), parts, pieces[worker]);
  });
}

template <class Real>
void Basis<Real>::rotate(const Small& c) {
  const int width = c.columns * parts;
  const Split split = split_for(c.rows, width);
  const std::vector<Real> factors(c.values.begin(), c.values.end());
  auto pieces = pieces_for<Real>(split.workers, width, length);
  for_each_chunk(split, [&](int worker, Index at, Index size) {
    auto& piece = pieces[worker];
    for (int j = 0; j < c.columns; ++j) std::fill_n(piece.own(j * parts), size, Real(0));
    combine_chunk(vectors_.data(), c.rows, at, size, factors.data(), parts, piece);
    for (int j = 0; j < c.columns; ++j)
      std::copy_n(piece.pointers[j * parts], size, vectors_[j] + at);
  });
}

template <class Real>
Small Basis<Real>::orthogonalise(int count, int block, double* lengths) {
  Real* const* x = span(count, block);
  Small first_found;
  // Twice is enough (Kahan and Parlett): what cancels again was rounding error.
  for (int round = 0; round < 2; ++round) {
    const Small found = overlaps(count, x, block);
    add_combinations(found, -1, x);
    bool cancelled = false;
    for (int c = 0; c < block; ++c) {
      double removed = 0;
      for (int i = 0; i < count; ++i) removed += std::norm(found.get(i, c));
      lengths[c] = norm(x[c]);
      if (removed <= lengths[c] * lengths[c]) continue;
      cancelled = true;
      if (round == 1) lengths[c] = 0;
    }
    if (round == 0) first_found = found;
    if (!cancelled) break;
  }
  return first_found;
}

template <class Real>
double Basis<Real>::norm(const Real* x) const {
  const Split split = split_for(1, 1);
  std::vector<double> squares(split.workers);
  for_each_chunk(split, [&](int worker, Index at, Index size) {
    Vec<Real> total = {};
    for_each_vector(x + at, size, [&](Index, Vec<Real> v) { total += v * v; });
    squares[worker] += sum(total);
  });
  double square = 0;
  for (double share : squares) square += share;
  return std::sqrt(square);
}

template <class Real>
void Basis<Real>::scale(Real* x, double factor) const {
  for_each_chunk(split_for(1, 1), [&, by = Real(factor)](int, Index at, Index size) {
    for_each_vector(x + at, size, [&](Index j, Vec<Real> v) { store(x + at + j, by * v); });
  });
}

template class Basis<float>;
template class Basis<double>;

}  // namespace specinit
