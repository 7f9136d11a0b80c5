#pragma once

#include <optional>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "import/tflite/outline.h"

namespace isobit::tflite {

inline constexpr Ties kTies = Ties::AwayFromZero;

/// One pass over a model, which adds its nodes to a builder.
class Translation {
 public:
  Translation(Builder& builder, const Outline& outline);

  Builder& builder() const { return builder_; }
  const Outline& outline() const { return outline_; }

  /// Adds a subgraph's nodes, given a value for each of the tensors `inputs`.
  ValueIds call(Index subgraph, const Indices& inputs, const ValueIds& arguments,
                const Indices& outputs);
  /// The same, with the inputs and outputs that the subgraph lists.
  ValueIds call(Index subgraph, const ValueIds& arguments);

  bool has_value(Index variable) const { return variables_[variable].has_value(); }
  ValueId read_variable(Index variable) const;
  /// The variable keeps its scale.
  void assign(Index variable, ValueId value);

 private:
  Builder& builder_;
  const Outline& outline_;
  std::vector<std::optional<ValueId>> variables_;
  Builder::Hold hold_;
};

/// The values that a subgraph's tensors have become.
class Scope {
 public:
  Scope(Translation& translation, const Subgraph& subgraph);

  Translation& translation() const { return translation_; }
  const Subgraph& subgraph() const { return subgraph_; }

  void run_steps();

  /// The value written to a tensor, or else its constant data.
  ValueId read(Index index);
  /// The value takes on the scale that the tensor declares.
  void write(Index index, ValueId value);
  /// Disregards what the tensor declares.
  void bind(Index index, ValueId value);

 private:
  ValueId stored_constant(Index index) const;
  ValueId dequantize_blocks(ValueId stored, const wire::BlockwiseQuantization& blocks) const;

  Translation& translation_;
  const Subgraph& subgraph_;
  std::vector<std::optional<ValueId>> values_;
  Index position_ = 0;
  Builder::Hold hold_;
};

/// One operator, as its converter sees it.
class OpContext {
 public:
  OpContext(Scope& in, const Step& of)
      : b(in.translation().builder()), scope(in), step(of), op(*of.op) {}

  Index input_count() const { return size(op.inputs()); }
  Index output_count() const { return size(op.outputs()); }
  Index input_index(Index i) const { return at(op.inputs(), i, "input"); }
  Index output_index(Index i) const { return at(op.outputs(), i, "output"); }

  ValueId input(Index i) const { return scope.read(input_index(i)); }
  std::optional<ValueId> optional_input(Index i) const;
  ValueIds inputs() const;
  /// An input of one element, with rank 0.
  ValueId scalar(Index i) const { return reshape(b, input(i), {}); }
  /// An input that holds weights. Old converters called int8 weights uint8 in a float layer.
  ValueId weights(Index i) const;

  /// The values of an input that decides a shape.
  Indices integers(Index i) const { return b.integers(input(i)); }
  /// The same, for a single value.
  Index integer(Index i) const;

  bool is_complex(Index i) const { return is_complex_tensor(input_index(i)); }
  bool gives_complex() const { return is_complex_tensor(output_index(0)); }

  /// How an output is declared.
  Type output_type(Index i = 0) const { return scope.subgraph().declared_type(output_index(i)); }
  Target target(Index i = 0) const { return {output_type(i).element, kTies}; }

  /// Gives an output its value. As in LiteRT, an op that only moves bytes does not rescale them,
  /// so they take on the scale that the output declares.
  void output(ValueId value, Index i = 0) const { scope.write(output_index(i), value); }
  void outputs(const ValueIds& values) const;
  /// Applies a fused activation first.
  void output(ValueId value, wire::ActivationFunctionType activation) const;

  /// Gives an input that is a variable tensor its next value.
  void update(Index i, ValueId value) const;

  template <class Options>
  const Options& options() const {
    return options_of<Options>(op);
  }

  Builder& b;
  Scope& scope;
  const Step& step;
  const wire::Operator& op;

 private:
  bool is_complex_tensor(Index index) const {
    return scope.subgraph().tensor(index).type() == wire::TensorType::COMPLEX64;
  }
};

/// The limits that an activation sets, if that is all that it does.
std::optional<Bounds> bounds_of(wire::ActivationFunctionType activation);

/// The result is stored as x is.
ValueId activate(Builder& b, ValueId x, wire::ActivationFunctionType activation);

/// The stored values of x less their zero point, as plain integers.
ValueId centred(Builder& b, ValueId x, DType dtype);

}  // namespace isobit::tflite
