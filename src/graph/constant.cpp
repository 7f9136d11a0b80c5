#include "graph/constant.h"

#include "graph/shared_cache.h"

namespace isobit {
namespace {

/// Shape arithmetic and tables are read often, and are cheaper to keep than to describe.
constexpr Index kLargestKeptBytes = 256;
/// Bounds the work and the stack of one read.
constexpr int kMostDeferredOps = 32;

}  // namespace

Constant::Constant(Op op, std::vector<Operand> operands, Type type) : cost_(1) {
  for (const Operand& operand : operands) cost_ += operand.constant->cost_;
  is_dequantized_ = is_float(type.dtype()) &&
                    (is_one_of<Convert>(op) || (is_one_of<Reshape, StridedCopy, Pad>(op) &&
                                                operands[0].constant->dequantization() != nullptr));
  // An index out of range must fail now, while the node that has it is known.
  const bool keep = is_one_of<Gather, Scatter>(op) ||
                    (type.bytes() <= kLargestKeptBytes && !is_dequantized_) ||
                    cost_ > kMostDeferredOps;
  recipe_ = std::make_unique<Recipe>(Recipe{std::move(op), std::move(operands), std::move(type)});
  if (keep) {
    stored_ = bytes();
    recipe_.reset();
    cost_ = 0;
  }
}

Fingerprint Constant::fingerprint() const {
  if (!recipe_) {
    return stored_.identity() != 0
               ? Fingerprint::of(stored_.identity(), stored_.data(), stored_.size())
               : Fingerprint::of_bytes(stored_.span());
  }
  Fingerprint result = Fingerprint::of(recipe_->op, recipe_->type);
  for (const Operand& operand : recipe_->operands) {
    result = Fingerprint::of(result, operand.type, operand.constant->fingerprint());
  }
  return result;
}

SharedBytes Constant::resident_bytes() const {
  static SharedCache<SharedBytes> copies;
  const auto copy = copies.get(fingerprint(), [&] { return SharedBytes::copy_of(bytes().span()); });
  return {copy, copy->span()};
}

SharedBytes Constant::bytes() const {
  if (!recipe_) return stored_;
  if (is_one_of<Reshape>(recipe_->op)) return recipe_->operands[0].constant->bytes();
  std::vector<SharedBytes> held;
  std::vector<ConstTensor> inputs;
  held.reserve(recipe_->operands.size());
  inputs.reserve(recipe_->operands.size());
  for (const Operand& operand : recipe_->operands) {
    inputs.emplace_back(operand.type, held.emplace_back(operand.constant->bytes()).data());
  }
  Buffer result(recipe_->type.bytes());
  evaluate(recipe_->op, inputs, {recipe_->type, result.data()});
  return std::move(result).share();
}

}  // namespace isobit
