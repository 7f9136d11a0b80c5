#pragma once

#include <functional>
#include <map>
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
  /// Finds out what a value will be in the run that the graph is being built for. The second
  /// argument lists the values that the front end may still use.
  using Oracle = std::function<SharedBytes(ValueId, const ValueIds&)>;

  /// While it lives, tells the oracle that some values will be used again, so that they are kept
  /// rather than computed twice. No result depends on it.
  class Hold {
   public:
    /// `list` appends the values.
    Hold(Builder& builder, std::function<void(ValueIds&)> list);
    Hold(Builder& builder, const ValueIds& values);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { builder_.holds_.pop_back(); }

   private:
    Builder& builder_;
  };

  /// While it lives, the oracle is not asked. At its end, the nodes added meanwhile are removed.
  class Trial {
   public:
    explicit Trial(Builder& builder);
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial();

    std::size_t first_node() const { return first_node_; }

   private:
    Builder& builder_;
    std::size_t first_node_;
    std::vector<SourceId> sources_;
  };

  explicit Builder(Graph& graph, Oracle oracle = {}) : graph_(graph), oracle_(std::move(oracle)) {}

  Graph& graph() const { return graph_; }
  const Type& type(ValueId value) const { return graph_.type(value); }
  const Element& element(ValueId value) const { return type(value).element; }
  DType dtype(ValueId value) const { return type(value).dtype(); }
  const Shape& shape(ValueId value) const { return type(value).shape; }
  Index rank(ValueId value) const { return type(value).rank(); }
  bool is_constant(ValueId value) const { return graph_.is_constant(value); }

  ValueId input(std::string name, Type type);
  void output(std::string name, ValueId value);

  /// A value that no node writes, to be a parameter of a nested graph.
  ValueId placeholder(Type type) { return add_value(std::move(type), nullptr); }

  /// Attributes the nodes added from now on to a node of the model's file.
  void begin_source(Source source);
  const std::vector<SourceId>& sources() const { return sources_; }
  void attribute_to(std::vector<SourceId> sources) { sources_ = std::move(sources); }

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

  /// The stored values of a tensor. If it is no constant, the oracle is asked: what has been built
  /// so far runs, and the rest is built, and cached, for that answer. So these are for values that
  /// decide shapes, not for data.
  Indices integers(ValueId value);
  std::vector<double> numbers(ValueId value);

  /// The stored value of a constant whose elements are all equal, if it is one.
  std::optional<double> uniform(ValueId value) const;

 private:
  ValueId add_value(Type type, std::shared_ptr<const Constant> constant);

  template <class Number>
  std::vector<Number> read(ValueId value);

  Graph& graph_;
  std::vector<SourceId> sources_;
  std::map<std::pair<std::string, std::string>, SourceId> source_ids_;
  Oracle oracle_;
  std::vector<std::function<void(ValueIds&)>> holds_;
  int trials_ = 0;
};

}  // namespace isobit
