// Which worker reads which rows. The split is fixed by the sizes, so sums repeat bit for bit.
#pragma once

#include "base/runtime.hpp"

namespace specinit {

// Walks one worker's stripes of rows, passing over those of zero weight.
class RowCursor {
 public:
  RowCursor(const double* weights, Index first, Index last, Index stripe, Index gap)
      : weights_(weights),
        at_(first),
        stripe_end_(first + stripe),
        last_(last),
        stripe_(stripe),
        gap_(gap) {}

  // Lists up to `most` further rows, ascending, and returns how many.
  int take(Index* rows, int most) {
    int count = 0;
    while (count < most && at_ < last_) {
      const Index end = std::min({stripe_end_, last_, at_ + most - count});
      for (Index row = at_; row < end; ++row) {
        rows[count] = row;
        count += !weights_ || weights_[row] != 0;
      }
      at_ = end;
      if (at_ == stripe_end_) at_ += gap_, stripe_end_ = at_ + stripe_;
    }
    return count;
  }

 private:
  const double* weights_;
  Index at_, stripe_end_, last_, stripe_, gap_;
};

// Calls body(worker, cursor) until all rows are read. Stripes are dealt in turn, which keeps
// workers even when the zero weights are bunched, as they are in sorted data.
template <class Body>
void split_rows(int workers, Index rows, const double* weights, double work_per_row, Body&& body) {
  constexpr Index stripes_per_worker = 4;
  const Index most = workers * std::max<Index>(16, Index(tuning::work_per_check / work_per_row));
  const Index slab = ceil_div(rows, std::max<Index>(1, ceil_div(rows, most)));
  for (Index first = 0; first < rows; first += slab) {
    if (first > 0) check_interrupt();
    const Index last = std::min(rows, first + slab);
    const Index stripe = ceil_div(last - first, workers * stripes_per_worker);
    on_each_worker(workers, [&](int worker) {
      body(worker,
           RowCursor(weights, first + worker * stripe, last, stripe, (workers - 1) * stripe));
    });
  }
}

}  // namespace specinit
