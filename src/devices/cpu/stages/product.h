#pragma once

#include "devices/cpu/stages/filter.h"

namespace isobit::cpu {

/// The type that a `Conv` node multiplies in: float32, int16, or int8 for either 8-bit type.
DType arithmetic_of(const Lowering& lowering, const Node& node);

/// A convolution's packed filter, with the kernel that sweeps it and the runs of input that it
/// meets. Stages add where the pixels are.
class Product {
 public:
  /// `run_offsets` are those of one pass.
  Product(const Lowering& lowering, const Node& node, const std::vector<std::int32_t>& run_offsets);

  DType arithmetic() const { return arithmetic_; }

  /// Of one output pixel.
  Index output_bytes() const { return sweep_.output_stride; }

  /// How much input each panel should pass over at a time. With few weights, that stays in the
  /// first-level cache. With many, it is whichever is smaller that should be read again.
  Index chunk_bytes() const;

  /// Fills in what the planner needs to know, for chunks of up to `chunk` pixels.
  void describe(Stage& stage, std::string_view kind, Index pixels, Index chunk) const;

  /// Takes the pixels, input, output and addend from `where`. Uses the scratch memory that
  /// `describe` asked for.
  void run(const Sweep& where, const Work& work) const;

 private:
  const KernelSet& kernels_;
  DType arithmetic_;
  SharedFilter filter_;
  void (*kernel_)(const Sweep&) = nullptr;
  Index run_bytes_ = 0;
  std::vector<std::int32_t> run_offsets_;
  /// What is the same in every call.
  Sweep sweep_;
};

}  // namespace isobit::cpu
