#pragma once

#include <functional>
#include <optional>

#include "graph/builder.h"

// Control flow. A body is a function that adds nodes to the same builder, and may read any value
// that exists. It becomes a nested graph where its shapes allow, and is otherwise built in line,
// with the builder asking for the condition at run time. So a body may be called several times,
// and what it added may be discarded: it must keep no value for later but those that it returns.

namespace isobit {

using Branch = std::function<ValueIds()>;

/// `condition` is one bool.
ValueIds if_else(Builder& b, ValueId condition, const Branch& if_true, const Branch& if_false);

/// What one turn of a loop gives.
struct Turn {
  /// One bool: whether to go on.
  ValueId condition = 0;
  ValueIds carried;
  /// These are stacked over the turns, along a new first axis.
  ValueIds slices;
};

/// Takes the turn's number, an int64 scalar from 0, and the carried values.
using LoopBody = std::function<Turn(ValueId number, const ValueIds& carried)>;

/// Runs `body` while the condition holds, at most `most_turns` times if that int64 is given.
/// Returns the last carried values, and then the stacks.
ValueIds loop(Builder& b, std::optional<ValueId> most_turns, ValueId condition,
              const ValueIds& carried, const LoopBody& body);

}  // namespace isobit
