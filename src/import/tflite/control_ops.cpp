// Subgraphs and variables. A branch or a loop's body may be built several times, so the variables
// that it changes go in and out as ordinary values.

#include "graph/compose/control.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

/// The variables that an operator's subgraphs may change.
class Changes {
 public:
  explicit Changes(const OpContext& c)
      : translation_(c.scope.translation()),
        variables_(translation_.outline().assigned_by(callees(c.step))) {}

  ValueIds append_to(ValueIds values) const {
    for (const Index variable : variables_) values.push_back(translation_.read_variable(variable));
    return values;
  }

  /// Undoes `append_to`, and assigns what it takes off.
  ValueIds take_from(ValueIds values) const {
    const std::size_t own = values.size() - variables_.size();
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      translation_.assign(variables_[i], values[own + i]);
    }
    values.resize(own);
    return values;
  }

 private:
  Translation& translation_;
  Indices variables_;
};

/// Runs the first subgraph whose condition holds, or else the last, on the inputs after the first.
void choose(const OpContext& c, const std::function<ValueId(Index)>& condition) {
  const Indices branches = callees(c.step);
  require(!branches.empty() && c.input_count() > 0, "there is nothing to choose between");
  const Changes changes(c);
  ValueIds given = changes.append_to(c.inputs());
  given.erase(given.begin());
  const std::function<ValueIds(Index)> from = [&](Index i) {
    const auto run = [&] {
      return changes.append_to(c.scope.translation().call(branches[i], changes.take_from(given)));
    };
    if (i + 1 == std::ssize(branches)) return run();
    return if_else(c.b, condition(i), run, [&] { return from(i + 1); });
  };
  c.outputs(changes.take_from(from(0)));
}

void if_op(const OpContext& c) {
  choose(c, [&](Index) { return c.input(0); });
}

void case_op(const OpContext& c) {
  constexpr Index kMostBranches = 256;
  if (std::ssize(callees(c.step)) > kMostBranches) {
    fail(ErrorCode::LimitExceeded, "it has more than the limit of {} branches", kMostBranches);
  }
  choose(c, [&](Index i) {
    return binary(c.b, Binary::Kind::Equal, c.input(0),
                  c.b.scalar(static_cast<double>(i), DType::Int32));
  });
}

void while_op(const OpContext& c) {
  Translation& translation = c.scope.translation();
  const Indices subgraphs = callees(c.step);
  const wire::SubGraph& body = *translation.outline().subgraph(subgraphs[1]).stored;
  const ValueIds inputs = c.inputs();
  // What the body hands on untouched stays outside the loop, so that a constant remains one.
  Indices moving;
  for (Index i = 0; i < std::ssize(inputs); ++i) {
    if (at(body.inputs(), i, "input") != at(body.outputs(), i, "output")) moving.push_back(i);
  }
  const Changes changes(c);
  const auto to_carried = [&](const ValueIds& all) {
    ValueIds carried;
    for (const Index i : moving)
      carried.push_back(reinterpret(c.b, all[i], c.b.element(inputs[i])));
    return changes.append_to(carried);
  };
  const auto from_carried = [&](const ValueIds& carried) {
    ValueIds all = inputs;
    const ValueIds own = changes.take_from(carried);
    for (std::size_t i = 0; i < moving.size(); ++i) all[moving[i]] = own[i];
    return all;
  };
  const auto test = [&](const ValueIds& all) {
    const ValueIds answers = translation.call(subgraphs[0], all);
    require(answers.size() == 1, "the condition gives {} values", answers.size());
    return Turn{answers[0], to_carried(all), {}};
  };
  const Turn first = test(inputs);
  c.outputs(from_carried(
      loop(c.b, {}, first.condition, first.carried, [&](ValueId, const ValueIds& carried) {
        return test(translation.call(subgraphs[1], from_carried(carried)));
      })));
}

void composite(const OpContext& c) {
  c.outputs(c.scope.translation().call(callees(c.step)[0], c.inputs()));
}

/// A handle is the variable's number, as a constant.
void variable_handle(const OpContext& c) {
  const Index variable = c.scope.subgraph().variables.at(c.output_index(0));
  c.output(c.b.scalar(static_cast<double>(variable), DType::Int32));
}

Index variable_of(const OpContext& c) {
  const Index variable = c.integer(0);
  require(variable >= 0 && variable < std::ssize(c.scope.translation().outline().variables()),
          "input 0 is no variable's handle");
  return variable;
}

void read_variable(const OpContext& c) {
  c.output(c.scope.translation().read_variable(variable_of(c)));
}

void assign_variable(const OpContext& c) {
  const Index variable = variable_of(c);
  c.scope.translation().assign(variable, c.input(1));
}

}  // namespace

Converters control_converters() {
  return {
      {"IF", if_op},
      {"WHILE", while_op},
      {"STABLEHLO_CASE", case_op},
      {"STABLEHLO_COMPOSITE", composite},
      // Its subgraph is folded when the file is opened.
      {"CALL_ONCE", [](const OpContext&) {}},
      {"VAR_HANDLE", variable_handle},
      {"READ_VARIABLE", read_variable},
      {"ASSIGN_VARIABLE", assign_variable},
  };
}

}  // namespace isobit::tflite
