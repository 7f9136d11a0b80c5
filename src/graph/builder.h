#pragma once

#include <optional>
#include <span>

#include "graph/graph.h"
#include "graph/text.h"

namespace isobit {

/// Appends to a graph. Every node is checked as it is added, and one whose inputs are all
/// constant gives a constant, so shape arithmetic folds as a front end goes. The compositions
/// that front ends share are free functions over a builder, in graph/compose/.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  Graph& graph() const { return graph_; }
  const Type& type(ValueId value) const { return graph_.type(value); }
  const Element& element(ValueId value) const { return type(value).element; }
  DType dtype(ValueId value) const { return type(value).dtype(); }
  const Shape& shape(ValueId value) const { return type(value).shape; }
  Index rank(ValueId value) const { return type(value).rank(); }
  bool is_constant(ValueId value) const { return graph_.is_constant(value); }

  ValueId input(std::string name, Type type);
  void output(std::string name, ValueId value);

  /// Attributes the nodes added from now on to a node of the model's file.
  void begin_source(Source source);

  /// Adds a node. Its output has the element of its first input, unless the op or `output` says
  /// otherwise.
  ValueId add(Op op, ValueIds inputs);
  ValueId add(Op op, ValueIds inputs, const Element& output);

  ValueId constant(Type type, SharedBytes bytes);

  /// A constant of stored values, each converted as `Tensor::set` does.
  template <class Number>
  ValueId constant(Type type, const std::vector<Number>& numbers) {
    check_type(type);
    require(type.elements() == std::ssize(numbers), "{} values cannot fill {}", numbers.size(),
            type);
    Buffer buffer(type.bytes());
    const Tensor tensor(type, buffer.data());
    for (Index i = 0; i < std::ssize(numbers); ++i) tensor.set(i, numbers[i]);
    return constant(std::move(type), std::move(buffer).share());
  }

  /// A constant of rank 0 that means `real`, quantised if `element` is.
  ValueId scalar(double real, const Element& element);

  /// The stored values of a constant. Throws if the value is only known at run time.
  Indices integers(ValueId value) const;
  std::vector<double> numbers(ValueId value) const;

  /// The stored value of a constant whose elements are all equal, if it is one.
  std::optional<double> uniform(ValueId value) const;

 protected:
  /// What the next nodes are attributed to.
  std::vector<SourceId>& sources() { return sources_; }

 private:
  ValueId add_value(Type type, std::shared_ptr<const Constant> constant);

  template <class Number>
  std::vector<Number> read(ValueId value) const;

  Graph& graph_;
  std::vector<SourceId> sources_;
};

}  // namespace isobit
