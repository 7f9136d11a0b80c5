#include "graph/compose/control.h"

#include <algorithm>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "graph/extract.h"

namespace isobit {
namespace {

/// A loop of known length up to this is cheaper unrolled, where it also folds and fuses.
constexpr Index kMostUnrolledTurns = 4;
/// A loop that may stop early reserves its stacks for the most turns, up to this.
constexpr Index kLargestReservedBytes = Index{64} << 20;
constexpr Index kFirstRoundTurns = 256;

bool holds(Builder& b, ValueId condition) {
  require(b.dtype(condition) == DType::Bool && b.type(condition).elements() == 1,
          "a condition must be one bool, but is {}", b.type(condition));
  return b.integers(condition)[0] != 0;
}

/// Builds a body on trial. Gives nothing, and leaves no node, if the body cannot be built without
/// knowing values, or at all: a branch that is never taken may well not fit the input shapes.
template <class Body>
std::optional<Extract> try_nested(Builder& b, const ValueIds& parameters, const Body& body) {
  const Builder::Trial trial(b);
  try {
    const ValueIds results = body();
    return extract(b.graph(), {trial.first_node(), b.graph().nodes.size()}, parameters, results);
  } catch (const Error&) {
    return {};
  }
}

std::vector<Type> output_types(const Graph& graph) { return graph.port_types(graph.outputs); }

ValueIds add_results(Builder& b, ValueId token, const std::vector<Type>& types) {
  ValueIds results;
  for (const Type& type : types)
    results.push_back(b.add(Result{std::ssize(results), type}, {token}));
  return results;
}

/// Values of the same types that nothing is known about.
ValueIds placeholders(Builder& b, ValueIds values) {
  for (ValueId& value : values) value = b.placeholder(b.type(value));
  return values;
}

class LoopBuilder {
 public:
  LoopBuilder(Builder& builder, std::optional<ValueId> most_turns, const LoopBody& body)
      : b(builder), body_(body) {
    if (most_turns) most_turns_ = reshape(b, cast(b, *most_turns, DType::Int64), {});
  }

  ValueIds build(ValueId condition, const ValueIds& carried) {
    const bool is_short = most_turns_ && b.is_constant(*most_turns_) && b.is_constant(condition) &&
                          limit() > 0 && limit() <= kMostUnrolledTurns;
    if (is_short) {
      // Unrolled, it is free of questions only if no condition depends on data.
      const auto flat = [&] { return unroll(condition, carried, {}); };
      if (try_nested(b, {}, flat)) return flat();
    }
    ValueIds state = {b.scalar(0, DType::Int64)};
    state.insert(state.end(), carried.begin(), carried.end());
    const ValueIds parameters = placeholders(b, state);
    bool runs_to_limit = b.uniform(condition) == 1;
    std::optional<Extract> nested = try_nested(b, parameters, [&] {
      const Turn turn = body_(parameters[0], {parameters.begin() + 1, parameters.end()});
      runs_to_limit = runs_to_limit && b.uniform(turn.condition) == 1;
      const ValueId next = binary(b, Binary::Kind::Add, parameters[0], b.scalar(1, DType::Int64));
      ValueIds results = {within_limit(turn.condition, next), next};
      results.insert(results.end(), turn.carried.begin(), turn.carried.end());
      require(results.size() == state.size() + 1, "a loop's body changes the number of its values");
      results.insert(results.end(), turn.slices.begin(), turn.slices.end());
      return results;
    });
    if (!nested) return unroll(condition, carried, {});

    std::vector<Type> types = output_types(nested->graph);
    types.erase(types.begin());
    const std::vector<Type> slices(types.begin() + std::ssize(state), types.end());
    const bool keeps_types =
        std::equal(state.begin(), state.end(), types.begin(),
                   [&](ValueId v, const Type& type) { return b.type(v) == type; });
    if (!keeps_types) return unroll(condition, carried, slices);
    const Index capacity = slices.empty() ? 0 : limit();
    const Index reservable = reservable_turns(slices);
    if (capacity > (runs_to_limit ? kMaxElements : reservable)) {
      return reservable > 0 ? in_rounds(condition, carried, reservable)
                            : unroll(condition, carried, slices);
    }

    ValueIds inputs = {within_limit(condition, state[0])};
    inputs.insert(inputs.end(), state.begin(), state.end());
    inputs.insert(inputs.end(), nested->captures.begin(), nested->captures.end());
    const Loop op{std::make_shared<Graph>(std::move(nested->graph)), std::ssize(state), capacity};
    ValueIds results = add_results(b, b.add(op, std::move(inputs)), op.result_types());
    if (!slices.empty() && !runs_to_limit) {
      const Builder::Hold hold(b, results);
      const Index turns = b.integers(results[0])[0];
      for (ValueId& pile : std::span(results).subspan(state.size())) {
        pile = slice(b, pile, 0, {0, turns});
      }
    }
    return {results.begin() + 1, results.end()};
  }

 private:
  Index limit() const {
    return most_turns_ ? std::max<Index>(b.integers(*most_turns_)[0], 0) : highest(DType::Int64);
  }

  ValueId within_limit(ValueId condition, ValueId number) const {
    const ValueId scalar = reshape(b, condition, {});
    if (!most_turns_) return scalar;
    return binary(b, Binary::Kind::And, scalar,
                  binary(b, Binary::Kind::Less, number, *most_turns_));
  }

  static Index reservable_turns(const std::vector<Type>& slices) {
    Index bytes = 1;
    for (const Type& type : slices) bytes += type.bytes();
    return kLargestReservedBytes / bytes;
  }

  /// Runs a loop that has no useful limit as a series of loops that do, each longer than the last.
  ValueIds in_rounds(ValueId condition, ValueIds carried, Index longest) const {
    // The condition is carried too, so that the next round can start from it.
    carried.insert(carried.begin(), reshape(b, condition, {}));
    std::vector<ValueIds> stacks;
    const Builder::Hold hold(b, [&](ValueIds& held) { list_values(carried, stacks, held); });
    for (Index done = 0, most = limit(); done < most;) {
      const Index turns = std::min({std::max(kFirstRoundTurns, 3 * done), longest, most - done});
      const ValueId first = b.scalar(static_cast<double>(done), DType::Int64);
      const ValueId count = b.scalar(static_cast<double>(turns), DType::Int64);
      const ValueIds results =
          loop(b, count, carried[0], carried, [&](ValueId number, const ValueIds& values) {
            Turn turn = body_(binary(b, Binary::Kind::Add, number, first),
                              {values.begin() + 1, values.end()});
            turn.carried.insert(turn.carried.begin(), reshape(b, turn.condition, {}));
            return turn;
          });
      carried.assign(results.begin(), results.begin() + std::ssize(carried));
      stacks.resize(results.size() - carried.size());
      for (std::size_t i = 0; i < stacks.size(); ++i)
        stacks[i].push_back(results[carried.size() + i]);
      if (b.shape(results.back())[0] < turns) break;
      done += turns;
    }
    ValueIds results(carried.begin() + 1, carried.end());
    for (const ValueIds& rounds : stacks) results.push_back(concat(b, rounds, 0));
    return results;
  }

  static void list_values(const ValueIds& carried, const std::vector<ValueIds>& stacks,
                          ValueIds& held) {
    held.insert(held.end(), carried.begin(), carried.end());
    for (const ValueIds& parts : stacks) held.insert(held.end(), parts.begin(), parts.end());
  }

  /// `slice_types` serve only a loop that takes no turn.
  ValueIds unroll(ValueId condition, ValueIds carried, const std::vector<Type>& slice_types) const {
    std::vector<ValueIds> stacks(slice_types.size());
    const Builder::Hold hold(b, [&](ValueIds& held) { list_values(carried, stacks, held); });
    for (Index number = 0, most = limit(); number < most && holds(b, condition); ++number) {
      Turn turn = body_(b.scalar(static_cast<double>(number), DType::Int64), carried);
      require(turn.carried.size() == carried.size(),
              "a loop's body changes the number of its values");
      condition = turn.condition;
      carried = std::move(turn.carried);
      stacks.resize(turn.slices.size());
      for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(turn.slices[i]);
    }
    ValueIds results = carried;
    for (std::size_t i = 0; i < stacks.size(); ++i) {
      results.push_back(stacks[i].empty() ? filled(b, stacked(slice_types.at(i), 0), 0)
                                          : stack(b, stacks[i], 0));
    }
    return results;
  }

  Builder& b;  // NOLINT(readability-identifier-naming)
  const LoopBody& body_;
  std::optional<ValueId> most_turns_;
};

}  // namespace

ValueIds if_else(Builder& b, ValueId condition, const Branch& if_true, const Branch& if_false) {
  if (!b.is_constant(condition)) {
    std::optional<Extract> first = try_nested(b, {}, if_true);
    std::optional<Extract> second = first ? try_nested(b, {}, if_false) : std::nullopt;
    if (second && output_types(first->graph) == output_types(second->graph)) {
      ValueIds inputs = {reshape(b, condition, {})};
      inputs.insert(inputs.end(), first->captures.begin(), first->captures.end());
      inputs.insert(inputs.end(), second->captures.begin(), second->captures.end());
      const If op{std::make_shared<Graph>(std::move(first->graph)),
                  std::make_shared<Graph>(std::move(second->graph))};
      return add_results(b, b.add(op, std::move(inputs)), op.result_types());
    }
  }
  return holds(b, condition) ? if_true() : if_false();
}

ValueIds loop(Builder& b, std::optional<ValueId> most_turns, ValueId condition,
              const ValueIds& carried, const LoopBody& body) {
  return LoopBuilder(b, most_turns, body).build(condition, carried);
}

}  // namespace isobit
