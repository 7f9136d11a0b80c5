#include "passes/compose_copies.h"

#include <algorithm>
#include <numeric>

namespace isobit {
namespace {

/// A flat position in the inner copy's output is a number with one digit for each of its axes.
/// The two copies compose if each step of the outer one changes a single digit, with no carry.
class Digits {
 public:
  Digits(StridedCopy inner, Index start)
      : inner_(std::move(inner)), weights_(strides_of(inner_.shape)) {
    result_.offset = inner_.offset;
    for (Indices* list : {&least_, &result_.shape, &result_.strides}) list->reserve(kMaxRank / 2);
    for (std::size_t axis = 0; axis < weights_.size(); ++axis) {
      least_.push_back(start / weights_[axis] % inner_.shape[axis]);
      result_.offset += least_.back() * inner_.strides[axis];
    }
    greatest_ = least_;
  }

  /// Appends an axis of the outer copy, split where it runs through several digits.
  bool append(Index size, Index stride) {
    if (size == 1 || stride == 0) return append_axis(size, 0);
    const auto axis =
        std::ranges::find_if(weights_, [&](Index weight) { return weight <= std::abs(stride); }) -
        weights_.begin();
    if (stride % weights_[axis] != 0) return false;
    const Index step = stride / weights_[axis];
    const Index period = inner_.shape[axis] / std::abs(step);
    if (axis > 0 && size > period && inner_.shape[axis] % step == 0 && size % period == 0) {
      return append(size / period, stride * period) && append(period, stride);
    }
    (step < 0 ? least_ : greatest_)[axis] += (size - 1) * step;
    return least_[axis] >= 0 && greatest_[axis] < inner_.shape[axis] &&
           append_axis(size, step * inner_.strides[axis]);
  }

  StridedCopy result() && { return std::move(result_); }

 private:
  bool append_axis(Index size, Index stride) {
    result_.shape.push_back(size);
    result_.strides.push_back(stride);
    return std::ssize(result_.shape) <= kMaxRank;
  }

  StridedCopy inner_;
  Indices weights_;
  Indices least_;
  Indices greatest_;
  StridedCopy result_;
};

}  // namespace

std::optional<StridedCopy> compose_copies(const StridedCopy& inner, const StridedCopy& outer) {
  Digits digits(inner.coalesced(), outer.offset);
  for (std::size_t axis = 0; axis < outer.shape.size(); ++axis) {
    if (!digits.append(outer.shape[axis], outer.strides[axis])) return {};
  }
  return std::move(digits).result();
}

Indices source_order(const StridedCopy& copy) {
  // Axes of size 1 and broadcast axes lie nowhere in the input, so they keep their places.
  Indices places;
  places.reserve(copy.shape.size());
  for (Index axis = 0; axis < std::ssize(copy.shape); ++axis) {
    if (copy.shape[axis] > 1 && copy.strides[axis] != 0) places.push_back(axis);
  }
  Indices moved = places;
  std::ranges::sort(moved, {},
                    [&](Index axis) { return std::pair(-std::abs(copy.strides[axis]), axis); });
  Indices order(copy.shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = 0; i < places.size(); ++i) order[places[i]] = moved[i];
  return order;
}

}  // namespace isobit
