#include "graph/shape.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "graph/text.h"

namespace isobit {

void check_shape(std::span<const Index> shape) {
  if (std::ssize(shape) > kMaxRank) {
    fail(ErrorCode::LimitExceeded, "rank {} is past the limit of {}", shape.size(), kMaxRank);
  }
  // Empty axes count as one, so that strides stay in range as well.
  Index elements = 1;
  for (const Index dimension : shape) {
    require(dimension >= 0, "shape {} has a negative dimension", shape);
    if (dimension > kMaxElements / elements) {
      fail(ErrorCode::LimitExceeded, "shape {} is past the limit of {} elements", shape,
           kMaxElements);
    }
    elements *= std::max<Index>(dimension, 1);
  }
}

Index product(std::span<const Index> dimensions) {
  return std::accumulate(dimensions.begin(), dimensions.end(), Index{1}, std::multiplies());
}

Indices strides_of(std::span<const Index> shape) {
  Indices strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), Index{1}, std::multiplies());
  return strides;
}

Index resolve_axis(Index axis, Index rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.size() >= b.size();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  auto target = result.rbegin();
  for (auto source = shorter.rbegin(); source != shorter.rend(); ++source, ++target) {
    require(*source == *target || *source == 1 || *target == 1, "shapes {} and {} do not broadcast",
            a, b);
    if (*target == 1) *target = *source;
  }
  return result;
}

Indices inverse(const Indices& permutation) {
  Indices result(permutation.size());
  for (Index i = 0; i < std::ssize(permutation); ++i) result[permutation[i]] = i;
  return result;
}

Indices permuted(const Indices& values, const Indices& permutation) {
  Indices result(permutation.size());
  std::ranges::transform(permutation, result.begin(), [&](Index i) { return values[i]; });
  return result;
}

Strides broadcast_strides(std::span<const Index> from, Index rank) {
  Strides strides{};
  Index stride = 1;
  for (Index back = 1; back <= std::ssize(from); ++back) {
    const Index dimension = from[from.size() - back];
    strides[rank - back] = dimension == 1 ? 0 : stride;
    stride *= dimension;
  }
  return strides;
}

}  // namespace isobit
