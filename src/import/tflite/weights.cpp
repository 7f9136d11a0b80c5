#include "import/tflite/weights.h"

#include <algorithm>

namespace isobit::tflite {
namespace {

/// The first value of a byte is in its lowest bits.
SharedBytes unpack(const SharedBytes& packed, int bits, bool is_signed) {
  Buffer result(packed.size() * (8 / bits));
  std::byte* target = result.data();
  const int sign = is_signed ? 1 << (bits - 1) : 0;
  for (const std::byte byte : packed.span()) {
    for (int shift = 0; shift < 8; shift += bits) {
      const int field = std::to_integer<int>(byte) >> shift & ((1 << bits) - 1);
      *target++ = static_cast<std::byte>((field ^ sign) - sign);
    }
  }
  return std::move(result).share();
}

Indices index_list(wire::SparseIndexVector kind, const void* table) {
  require(table != nullptr, "a sparse dimension lacks its indices");
  switch (kind) {
    case wire::SparseIndexVector::Int32Vector:
      return to_indices(static_cast<const wire::Int32Vector*>(table)->values());
    case wire::SparseIndexVector::Uint16Vector:
      return to_indices(static_cast<const wire::Uint16Vector*>(table)->values());
    case wire::SparseIndexVector::Uint8Vector:
      return to_indices(static_cast<const wire::Uint8Vector*>(table)->values());
    default:
      fail(ErrorCode::Unsupported, "sparse indices of kind {} are not supported",
           static_cast<int>(kind));
  }
}

/// A sparse tensor is a tree with a level for each axis, and one more for each axis that is cut
/// into blocks. Its leaves are the stored values, in order.
struct Level {
  Index size = 0;
  Index stride = 0;
  const wire::DimensionMetadata* metadata = nullptr;
};

std::vector<Level> levels_of(const wire::SparsityParameters& sparsity, const Shape& shape) {
  const Indices order = to_indices(sparsity.traversal_order());
  const Indices blocked = to_indices(sparsity.block_map());
  const Index rank = std::ssize(shape);
  const Index count = rank + std::ssize(blocked);
  Indices sorted = order;
  std::ranges::sort(sorted);
  require(count > 0 && std::ssize(order) == count && size(sparsity.dim_metadata()) == count &&
              sorted.front() == 0 && sorted.back() == count - 1 &&
              std::ranges::adjacent_find(sorted) == sorted.end(),
          "the sparse traversal order {} does not match shape {}", order, shape);

  const Indices strides = strides_of(shape);
  const Indices place = inverse(order);
  std::vector<Level> levels(count);
  for (Index axis = 0; axis < count; ++axis) {
    Level& level = levels[place[axis]];
    level.metadata = at(sparsity.dim_metadata(), place[axis], "dimension");
    if (axis < rank) {
      level.size = shape[axis];
      level.stride = strides[axis];
      continue;
    }
    const Index whole = blocked[axis - rank];
    require(whole >= 0 && whole < rank, "a sparse block lies along axis {} of {}", whole, shape);
    Level& outer = levels[place[whole]];
    level.size = level.metadata->dense_size();
    require(level.size > 0 && outer.size % level.size == 0, "sparse blocks of {} do not tile {}",
            level.size, shape);
    level.stride = outer.stride;
    outer.size /= level.size;
    outer.stride *= level.size;
  }
  return levels;
}

/// From the dense offsets of one level's nodes to those of their children.
Indices descend(const Indices& parents, const Level& level) {
  Indices children;
  if (level.metadata->format() == wire::DimensionType::DENSE) {
    for (const Index parent : parents) {
      for (Index i = 0; i < level.size; ++i) children.push_back(parent + i * level.stride);
    }
    return children;
  }
  const wire::DimensionMetadata& lists = *level.metadata;
  const Indices segments = index_list(lists.array_segments_type(), lists.array_segments());
  const Indices indices = index_list(lists.array_indices_type(), lists.array_indices());
  require(segments.size() == parents.size() + 1 && segments.front() == 0 &&
              std::ranges::is_sorted(segments) && segments.back() <= std::ssize(indices),
          "the segments of a sparse dimension do not match its indices");
  for (std::size_t row = 0; row < parents.size(); ++row) {
    require(segments[row + 1] - segments[row] <= level.size, "a sparse row is too long");
    for (Index i = segments[row]; i < segments[row + 1]; ++i) {
      require(indices[i] >= 0 && indices[i] < level.size, "sparse index {} is out of range",
              indices[i]);
      children.push_back(parents[row] + indices[i] * level.stride);
    }
  }
  return children;
}

SharedBytes densify(const wire::SparsityParameters& sparsity, const Type& type,
                    const SharedBytes& values) {
  Indices offsets = {0};
  for (const Level& level : levels_of(sparsity, type.shape)) offsets = descend(offsets, level);
  const std::size_t width = size_of(type.dtype());
  require(offsets.size() * width <= values.size(), "{} sparse values cannot be in {} bytes",
          offsets.size(), values.size());
  Buffer dense(type.bytes());
  std::fill_n(dense.data(), dense.size(), std::byte{});
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    std::memcpy(dense.data() + offsets[i] * width, values.data() + i * width, width);
  }
  return std::move(dense).share();
}

}  // namespace

bool is_compressed(const wire::Tensor& tensor) {
  return tensor.sparsity() != nullptr || packed_bits(tensor.type()) > 0;
}

SharedBytes decompress(const wire::Tensor& tensor, SharedBytes stored) {
  const Type type = type_of(tensor);
  if (const int bits = packed_bits(tensor.type()); bits > 0) {
    require_supported(stored.size() > 0, "only constants may be of type {}",
                      wire::EnumNameTensorType(tensor.type()));
    stored = unpack(stored, bits, type.dtype() == DType::Int8);
  }
  if (tensor.sparsity() != nullptr) stored = densify(*tensor.sparsity(), type, stored);
  // The last byte may have held fewer values than it has room for.
  return stored.part(stored.span().first(std::min<std::size_t>(type.bytes(), stored.size())))
      .pinned();
}

}  // namespace isobit::tflite
