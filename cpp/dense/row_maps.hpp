// The maps that turn a sweep into a plain product with A or with its adjoint.
#pragma once

#include "base/design.hpp"

namespace specinit {

// Copies the projections into a row-major array.
class StoreRows : public RowMap {
 public:
  explicit StoreRows(double* to) : to_(to) {}
  RowSums apply(const Index* rows, int count, double* values, int width) const override {
    for (int i = 0; i < count; ++i)
      for (int c = 0; c < width; ++c) to_[rows[i] * width + c] = values[i * width + c];
    return {};
  }

 private:
  double* to_;
};

// Replaces them with the rows of such an array.
class LoadRows : public RowMap {
 public:
  explicit LoadRows(const double* from) : from_(from) {}
  RowSums apply(const Index* rows, int count, double* values, int width) const override {
    for (int i = 0; i < count; ++i)
      for (int c = 0; c < width; ++c) values[i * width + c] = from_[rows[i] * width + c];
    return {};
  }

 private:
  const double* from_;
};

}  // namespace specinit
