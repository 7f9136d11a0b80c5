#pragma once

#include <optional>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "import/tflite/reader.h"

namespace isobit::tflite {

inline constexpr Ties kTies = Ties::AwayFromZero;

/// The values that a subgraph's tensors have become.
class Scope {
 public:
  Scope(Builder& builder, const Reader& reader, const wire::SubGraph& subgraph)
      : builder_(builder),
        reader_(reader),
        subgraph_(subgraph),
        values_(size(subgraph.tensors())) {}

  Builder& builder() const { return builder_; }
  const wire::Tensor& tensor(Index index) const {
    return *at(subgraph_.tensors(), index, "tensor");
  }
  /// A tensor without a name goes by its index.
  std::string name(Index index) const;
  Type declared_type(Index index) const;

  /// The value written to a tensor, or else its constant data.
  ValueId read(Index index);
  void write(Index index, ValueId value);

 private:
  Builder& builder_;
  const Reader& reader_;
  const wire::SubGraph& subgraph_;
  std::vector<std::optional<ValueId>> values_;
};

/// One operator, as its converter sees it.
class OpContext {
 public:
  OpContext(Scope& scope, const wire::Operator& op) : b(scope.builder()), scope_(scope), op_(op) {}

  Index input_count() const { return size(op_.inputs()); }
  Index output_count() const { return size(op_.outputs()); }

  ValueId input(Index i) const { return scope_.read(at(op_.inputs(), i, "input")); }
  std::optional<ValueId> optional_input(Index i) const;
  ValueIds inputs() const;

  /// A constant input's values.
  Indices integers(Index i) const { return b.integers(input(i)); }
  /// The same, for a single value.
  Index integer(Index i) const;

  /// How an output is declared.
  Type output_type(Index i = 0) const { return scope_.declared_type(output_index(i)); }
  Target target(Index i = 0) const { return {output_type(i).element, kTies}; }

  /// Gives an output its value. As in LiteRT, an op that only moves bytes does not rescale them,
  /// so they take on the scale that the output declares.
  void output(ValueId value, Index i = 0) const;
  void outputs(const ValueIds& values) const;
  /// Applies a fused activation first.
  void output(ValueId value, wire::ActivationFunctionType activation) const;

  /// An operator without options has the defaults.
  template <class Options>
  const Options& options() const {
    if (const Options* present = op_.builtin_options_as<Options>()) return *present;
    // A table with no fields, preceded by its vtable.
    static constexpr std::array<std::int32_t, 2> kEmpty = {0x00040004, 4};
    return *reinterpret_cast<const Options*>(&kEmpty[1]);
  }

  Builder& b;

 private:
  Index output_index(Index i) const { return at(op_.outputs(), i, "output"); }

  Scope& scope_;
  const wire::Operator& op_;
};

}  // namespace isobit::tflite
