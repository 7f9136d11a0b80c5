#include "graph/compose/rearrange.h"

#include "graph/compose/layout.h"
#include "graph/ops/rules.h"

namespace isobit {
namespace {

/// The position within an axis of `size` that one outside it repeats.
Index source_of(Index position, Index size, Border border) {
  const auto within = [&](Index period) { return (position % period + period) % period; };
  if (border == Border::Edge || size == 1) return std::clamp<Index>(position, 0, size - 1);
  if (border == Border::Wrap) return within(size);
  const Index period = border == Border::Reflect ? 2 * size - 2 : 2 * size;
  const Index folded = within(period);
  return folded < size ? folded : period - folded - (border == Border::Symmetric ? 1 : 0);
}

enum class Destination : std::uint8_t { Batch, BeforeChannels, AfterChannels };

Destination destination_of(DepthOrder order) {
  return order == DepthOrder::BlockFirst ? Destination::BeforeChannels : Destination::AfterChannels;
}

/// An image seen as [batch, blocks, block, blocks, block..., rest], and the transposition that
/// takes the axes within a block out of space.
struct Blocks {
  Blocks(const Shape& image, const Indices& block, Destination destination) : split{image[0]} {
    Indices within;
    order = {0};
    for (std::size_t i = 0; i < block.size(); ++i) {
      require(image[i + 1] % block[i] == 0, "blocks of {} do not tile shape {}", block, image);
      order.push_back(std::ssize(split));
      within.push_back(order.back() + 1);
      split.insert(split.end(), {image[i + 1] / block[i], block[i]});
    }
    order.push_back(std::ssize(split));
    split.push_back(product(std::span(image).subspan(block.size() + 1)));
    auto place = destination == Destination::Batch ? order.begin() : order.end();
    if (destination == Destination::BeforeChannels) --place;
    order.insert(place, within.begin(), within.end());
  }

  Shape split;
  Indices order;
};

/// Checks the block, and returns the axis that its cells move to or from.
Index deep_axis(const Type& image, const Indices& block, Destination destination) {
  check_shape(block);
  require(product(block) > 0, "the block {} is empty", block);
  if (destination != Destination::Batch) require_rank(image, std::ssize(block) + 2, "input");
  require_axis(image, std::ssize(block));
  return destination == Destination::Batch ? 0 : image.rank() - 1;
}

ValueId out_of_space(Builder& b, ValueId x, const Indices& block, Destination destination) {
  const Index axis = deep_axis(b.type(x), block, destination);
  Shape shape = b.shape(x);
  const Blocks blocks(shape, block, destination);
  shape[axis] *= product(block);
  for (std::size_t i = 0; i < block.size(); ++i) shape[i + 1] /= block[i];
  return reshape(b, transpose(b, reshape(b, x, blocks.split), blocks.order), shape);
}

ValueId into_space(Builder& b, ValueId x, const Indices& block, Destination destination) {
  const Index axis = deep_axis(b.type(x), block, destination);
  Shape shape = b.shape(x);
  require(shape[axis] % product(block) == 0, "axis {} of {} does not hold whole blocks of {}", axis,
          b.type(x), block);
  shape[axis] /= product(block);
  for (std::size_t i = 0; i < block.size(); ++i) shape[i + 1] *= block[i];
  const Blocks blocks(shape, block, destination);
  const ValueId split = reshape(b, x, permuted(blocks.split, blocks.order));
  return reshape(b, transpose(b, split, inverse(blocks.order)), shape);
}

}  // namespace

ValueId pad_border(Builder& b, ValueId x, const Pad& amounts, Border border) {
  const Type fill{b.element(x), {}};
  check_type(amounts.infer(std::array{&b.type(x), &fill}, fill.element));
  for (Index axis = b.rank(x) - 1; axis >= 0; --axis) {
    const Index size = b.shape(x)[axis];
    const auto margin = [&](Index first, Index count) {
      require(size > 0, "axis {} of {} has nothing to repeat", axis, b.type(x));
      Indices sources(count);
      for (Index i = 0; i < count; ++i) sources[i] = source_of(first + i, size, border);
      return b.add(Gather{axis}, {x, b.constant({DType::Int32, {count}}, sources)});
    };
    ValueIds parts;
    if (const Index count = amounts.before[axis]; count > 0) parts.push_back(margin(-count, count));
    parts.push_back(x);
    if (const Index count = amounts.after[axis]; count > 0) parts.push_back(margin(size, count));
    x = concat(b, parts, axis);
  }
  return x;
}

ValueId fit_axis(Builder& b, ValueId x, Index axis, Index size) {
  axis = resolve_axis(axis, b.rank(x));
  if (size <= b.shape(x)[axis]) return slice(b, x, axis, {0, size});
  Pad pad{Indices(b.rank(x)), Indices(b.rank(x))};
  pad.after[axis] = size - b.shape(x)[axis];
  return b.add(std::move(pad), {x, b.scalar(0, b.element(x))});
}

ValueId space_to_depth(Builder& b, ValueId x, const Indices& block, DepthOrder order) {
  return out_of_space(b, x, block, destination_of(order));
}

ValueId depth_to_space(Builder& b, ValueId x, const Indices& block, DepthOrder order) {
  return into_space(b, x, block, destination_of(order));
}

ValueId space_to_batch(Builder& b, ValueId x, const Indices& block) {
  return out_of_space(b, x, block, Destination::Batch);
}

ValueId batch_to_space(Builder& b, ValueId x, const Indices& block) {
  return into_space(b, x, block, Destination::Batch);
}

}  // namespace isobit
