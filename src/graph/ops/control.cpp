#include "graph/ops/control.h"

#include "graph/graph.h"
#include "graph/ops/rules.h"

namespace isobit {
namespace {

Type flag() { return {DType::Bool, {}}; }

void require_types(Types given, const Graph& graph, std::span<const Port> ports) {
  require_operands(given, ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    require(*given[i] == graph.type(ports[i].value), "a nested graph has {} where {} is needed",
            graph.type(ports[i].value), *given[i]);
  }
}

void require_condition(Types inputs) {
  require(!inputs.empty() && *inputs[0] == flag(), "a condition must be one bool");
}

}  // namespace

std::vector<Type> If::result_types() const { return if_true->port_types(if_true->outputs); }

Type If::infer(Types inputs, const Element& /*output*/) const {
  require_condition(inputs);
  require_operands(inputs, 1 + if_true->inputs.size() + if_false->inputs.size());
  require_types(inputs.subspan(1, if_true->inputs.size()), *if_true, if_true->inputs);
  require_types(inputs.last(if_false->inputs.size()), *if_false, if_false->inputs);
  require_types(if_true->types(values_of(if_true->outputs)), *if_false, if_false->outputs);
  return flag();
}

std::vector<Type> Loop::result_types() const {
  std::vector<Type> types;
  for (Index i = 1; i < std::ssize(body->outputs); ++i) {
    const Type& type = body->type(body->outputs[i].value);
    types.push_back(i <= carried ? type : stacked(type, capacity));
  }
  return types;
}

Type Loop::infer(Types inputs, const Element& /*output*/) const {
  require_condition(inputs);
  require_types(inputs.subspan(1), *body, body->inputs);
  require(carried >= 1 && carried < std::ssize(inputs) && carried < std::ssize(body->outputs) &&
              *inputs[1] == Type{DType::Int64, {}},
          "a loop must carry the count of its turns");
  require_types(inputs.first(1 + carried), *body, std::span(body->outputs).first(1 + carried));
  return flag();
}

Type Result::infer(Types inputs, const Element& /*output*/) const {
  require_operands(inputs, 1);
  return type;
}

}  // namespace isobit
