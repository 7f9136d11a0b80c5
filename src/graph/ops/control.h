#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "graph/tensor.h"

// Nested graphs. The output of an `If` or a `Loop` is a token, from which `Result` nodes take the
// real outputs; every node thus has one output. They have no `evaluate`: a program runs them as
// labels, jumps and branches.

namespace isobit {

struct Graph;

/// (condition, the inputs of `if_true`..., the inputs of `if_false`...)
struct If {
  static constexpr std::string_view kName = "If";
  std::shared_ptr<const Graph> if_true;
  std::shared_ptr<const Graph> if_false;

  std::vector<Type> result_types() const;
  Type infer(Types inputs, const Element& output) const;
};

/// (condition, carried..., invariants...) runs `body` while the condition holds. The body takes
/// (carried..., invariants...) and gives (condition, carried..., slices...). The first carried
/// value is an int64 that counts the turns. The results are (carried..., stacks of the slices...).
struct Loop {
  static constexpr std::string_view kName = "Loop";
  std::shared_ptr<const Graph> body;
  Index carried = 1;
  /// The length of each stack. What lies past the last turn is undefined.
  Index capacity = 0;

  std::vector<Type> result_types() const;
  Type infer(Types inputs, const Element& output) const;
};

/// (token)
struct Result {
  static constexpr std::string_view kName = "Result";
  Index index = 0;
  Type type;

  Type infer(Types inputs, const Element& output) const;
};

/// The type of `count` slices along a new first axis.
inline Type stacked(Type slice, Index count) {
  slice.shape.insert(slice.shape.begin(), count);
  return slice;
}

}  // namespace isobit
