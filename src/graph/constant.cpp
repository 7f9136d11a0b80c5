#include "graph/constant.h"

namespace isobit {
namespace {

/// Shape arithmetic and tables are read often, and are cheaper to keep than to describe.
constexpr Index kLargestKeptBytes = 1024;
/// Bounds the work and the stack of one read.
constexpr int kMostDeferredOps = 8;

}  // namespace

Constant::Constant(Op op, std::vector<Operand> operands, Type type) : cost_(1) {
  for (const Operand& operand : operands) cost_ += operand.constant->cost_;
  const bool keep = type.bytes() <= kLargestKeptBytes || cost_ > kMostDeferredOps;
  recipe_ = std::make_unique<Recipe>(Recipe{std::move(op), std::move(operands), std::move(type)});
  if (keep) {
    stored_ = bytes();
    recipe_.reset();
    cost_ = 0;
  }
}

SharedBytes Constant::bytes() const {
  if (!recipe_) return stored_;
  if (is_one_of<Reshape>(recipe_->op)) return recipe_->operands[0].constant->bytes();
  std::vector<SharedBytes> held;
  std::vector<ConstTensor> inputs;
  for (const Operand& operand : recipe_->operands) {
    inputs.emplace_back(operand.type, held.emplace_back(operand.constant->bytes()).data());
  }
  Buffer result(recipe_->type.bytes());
  evaluate(recipe_->op, inputs, {recipe_->type, result.data()});
  return std::move(result).share();
}

}  // namespace isobit
