#pragma once

#include <set>

#include "graph/compose/arithmetic.h"
#include "graph/compose/formula.h"
#include "graph/compose/layout.h"
#include "import/onnx/model.h"

// Values are plain here, as they are in the file: a scale is on a value only between the
// reinterpretation and the `Convert` that make up a QuantizeLinear or a DequantizeLinear. Every
// float is a float32.

namespace isobit::onnx {

class OpContext;

using Operands = std::vector<std::optional<ValueId>>;

/// One pass over a model.
struct Build {
  Builder& builder;
  const FileModel& model;
  /// The constants that are int4 or uint4 in the file.
  std::set<ValueId> four_bit;
};

/// The values that the tensors of the main graph, or of one call of a function, have become.
class Frame {
 public:
  /// `call` is null for the main graph.
  Frame(Build& build, const Function& function, const OpContext* call);

  /// Adds the nodes of the function's graph, or of one nested in it.
  ValueIds add_graph(const FileGraph& graph, const Operands& inputs);

 private:
  friend class OpContext;

  void add_node(const FileNode& node);
  ValueId add_constant(const FileTensor& tensor);

  Build& build_;
  const Function& function_;
  const OpContext* call_;
  /// Starts the names of the nodes.
  std::string prefix_;
  Operands values_;
};

/// One node, as its converter sees it.
class OpContext {
 public:
  OpContext(Frame& frame, const FileNode& node, Operands operands)
      : b(frame.build_.builder), frame_(frame), node_(node), operands_(std::move(operands)) {}

  /// The same node with other inputs.
  OpContext with_inputs(Operands operands) const { return {frame_, node_, std::move(operands)}; }

  Index opset() const { return frame_.function_.opset; }
  Index input_count() const { return std::ssize(operands_); }
  Index output_count() const { return std::ssize(node_.outputs); }
  bool wants_output(Index i) const {
    return i < output_count() && node_.outputs[i].slot != kAbsent;
  }

  std::optional<ValueId> optional_input(Index i) const {
    return i < input_count() ? operands_[i] : std::nullopt;
  }
  ValueId input(Index i) const;
  ValueIds inputs(Index first = 0) const;
  Formula formula(Index i) const { return {b, input(i)}; }

  /// The values of an input that decides a shape.
  Indices integers(Index i) const { return b.integers(input(i)); }
  Index integer(Index i) const;
  double number(Index i) const;

  /// A list that later opsets take as input `i`, and earlier ones as an attribute.
  std::optional<Indices> list(Index i, std::string_view attribute) const;

  /// Null if the attribute is absent.
  template <class T>
  const T* find(std::string_view name) const {
    const Attribute* found = find_attribute(name);
    if (found == nullptr) return nullptr;
    require(std::holds_alternative<T>(found->value), "attribute '{}' has the wrong type", name);
    return &std::get<T>(found->value);
  }

  template <class T>
  const T& attribute(std::string_view name) const {
    const T* found = find<T>(name);
    require(found != nullptr, "attribute '{}' is missing", name);
    return *found;
  }

  template <class T>
  T attribute(std::string_view name, const std::type_identity_t<T>& otherwise) const {
    const T* found = find<T>(name);
    return found != nullptr ? *found : otherwise;
  }

  bool flag(std::string_view name, bool otherwise = false) const {
    return attribute<Index>(name, otherwise ? 1 : 0) != 0;
  }

  /// The attribute "axis", as an axis of the first input.
  Index axis(Index otherwise) const {
    return resolve_axis(attribute<Index>("axis", otherwise), b.rank(input(0)));
  }

  DataType data_type(std::string_view name, DataType otherwise) const {
    return static_cast<DataType>(attribute<Index>(name, static_cast<Index>(otherwise)));
  }

  /// What a string attribute stands for. The first choice is the default.
  template <class T>
  T choice(std::string_view name,
           std::initializer_list<std::pair<std::string_view, T>> choices) const {
    const auto given = attribute<std::string_view>(name, choices.begin()->first);
    for (const auto& [spelling, meaning] : choices) {
      if (spelling == given) return meaning;
    }
    fail(ErrorCode::Unsupported, "{} '{}' is not supported", name, given);
  }

  ValueId constant(const FileTensor& tensor) const { return frame_.add_constant(tensor); }
  bool has_4_bits(ValueId constant) const { return frame_.build_.four_bit.contains(constant); }

  const FileGraph& graph(std::string_view name) const {
    return *attribute<std::shared_ptr<FileGraph>>(name);
  }
  /// Adds the nodes of a graph attribute, and returns its outputs.
  ValueIds add_graph(std::string_view name, const ValueIds& inputs) const;

  Builder& b;

 private:
  friend class Frame;

  /// Follows references out of functions.
  const Attribute* find_attribute(std::string_view name) const;

  Frame& frame_;
  const FileNode& node_;
  Operands operands_;
};

/// A one-dimensional int64 constant.
ValueId integer_list(Builder& b, const Indices& values);

/// Between the file's [batch, channels, space...] and the graph's [batch, space..., channels].
ValueId channels_last(Builder& b, ValueId x);
ValueId channels_first(Builder& b, ValueId x);

/// The axes from `first` up to `end`.
Indices axis_range(Index first, Index end);

}  // namespace isobit::onnx
