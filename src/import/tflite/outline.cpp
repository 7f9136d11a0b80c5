#include "import/tflite/outline.h"

#include <algorithm>

#include "import/tflite/complex.h"
#include "import/tflite/converters.h"
#include "import/tflite/weights.h"

namespace isobit::tflite {
namespace {

/// It also stops a subgraph that calls itself.
constexpr int kDeepestCall = 32;

}  // namespace

Type Subgraph::declared_type(Index index) const {
  const wire::Tensor& declared = tensor(index);
  return in_context([&] { return text("tensor '{}'", name(index)); },
                    [&] { return type_of(declared); });
}

Indices callees(const Step& step) {
  const std::string& op = step.source.op;
  if (op == "IF") {
    const auto& options = options_of<wire::IfOptions>(*step.op);
    return {options.then_subgraph_index(), options.else_subgraph_index()};
  }
  if (op == "WHILE") {
    const auto& options = options_of<wire::WhileOptions>(*step.op);
    return {options.cond_subgraph_index(), options.body_subgraph_index()};
  }
  if (op == "STABLEHLO_CASE") {
    return to_indices(options_of<wire::StablehloCaseOptions>(*step.op).branch_subgraph_indices());
  }
  if (op == "STABLEHLO_COMPOSITE") {
    return {options_of<wire::StableHLOCompositeOptions>(*step.op).decomposition_subgraph_index()};
  }
  return {};
}

Outline::Outline(const Reader& reader, Index entry) : reader_(reader) {
  visit(entry, 0);
  std::vector<std::string> missing;
  for (const auto& [name, count] : op_counts_) {
    if (!converters().contains(name)) missing.push_back(name);
  }
  require_supported(missing.empty(), "unsupported ops: {}", join(missing, ", "));
}

Indices Outline::assigned_by(const Indices& subgraphs) const {
  std::set<Index> all;
  for (const Index index : subgraphs) {
    const Subgraph& callee = subgraph(index);
    all.insert(callee.assigned.begin(), callee.assigned.end());
    for (const auto& [key, variable] : resources_) {
      if (callee.assigns_any) all.insert(variable);
    }
  }
  return {all.begin(), all.end()};
}

const Subgraph& Outline::visit(Index index, int depth) {
  if (subgraphs_.contains(index)) return subgraphs_.at(index);
  if (depth > kDeepestCall) {
    fail(ErrorCode::LimitExceeded, "subgraph {} calls itself, or lies more than {} calls deep",
         index, kDeepestCall);
  }
  Subgraph subgraph{at(reader_.model().subgraphs(), index, "subgraph")};
  subgraph.last_use.assign(size(subgraph.stored->tensors()), -1);
  for (Index i = 0; i < std::ssize(subgraph.last_use); ++i) {
    const wire::Tensor& tensor = subgraph.tensor(i);
    if (tensor.is_variable()) {
      subgraph.variables[i] = std::ssize(variables_);
      subgraph.assigned.insert(std::ssize(variables_));
      variables_.push_back({subgraph.name(i), subgraph.declared_type(i)});
    } else if (is_compressed(tensor)) {
      subgraph.decompressed[i] =
          in_context([&] { return text("tensor '{}'", subgraph.name(i)); },
                     [&] { return decompress(tensor, reader_.buffer(tensor.buffer())); });
    }
  }
  for (Index i = 0; i < size(subgraph.stored->operators()); ++i) {
    add_step(subgraph, *at(subgraph.stored->operators(), i, "operator"), depth);
  }
  for (const Index output : to_indices(subgraph.stored->outputs())) {
    subgraph.tensor(output);
    subgraph.last_use[output] = std::ssize(subgraph.steps);
  }
  return subgraphs_[index] = std::move(subgraph);
}

void Outline::add_step(Subgraph& subgraph, const wire::Operator& op, int depth) {
  const Index position = std::ssize(subgraph.steps);
  Step step{&op, nullptr, {.op = reader_.op_name(op)}};
  step.source.name = size(op.outputs()) > 0 ? subgraph.name(at(op.outputs(), 0, "output"))
                                            : text("operator_{}", position);
  ++op_counts_[step.source.op];
  if (const auto known = converters().find(step.source.op); known != converters().end()) {
    step.converter = &known->second;
  }
  for (const Index input : to_indices(op.inputs())) {
    if (input < 0) continue;
    const bool is_complex = subgraph.tensor(input).type() == wire::TensorType::COMPLEX64;
    require_supported(!is_complex || takes_complex(step.source.op),
                      "node '{}' ({}): complex inputs are not supported", step.source.name,
                      step.source.op);
    subgraph.last_use[input] = position;
  }
  for (const Index index : callees(step)) {
    const Subgraph& callee = visit(index, depth + 1);
    subgraph.assigned.insert(callee.assigned.begin(), callee.assigned.end());
    subgraph.assigns_any = subgraph.assigns_any || callee.assigns_any;
  }
  if (step.source.op == "CALL_ONCE") {
    const Index index = options_of<wire::CallOnceOptions>(op).init_subgraph_index();
    visit(index, depth + 1);
    if (std::ranges::count(initializers_, index) == 0) initializers_.push_back(index);
  }
  note_variables(subgraph, step);
  subgraph.steps.push_back(std::move(step));
}

void Outline::note_variables(Subgraph& subgraph, const Step& step) {
  const wire::Operator& op = *step.op;
  if (step.source.op == "VAR_HANDLE") {
    const auto& options = options_of<wire::VarHandleOptions>(op);
    const std::string name = string_of(options.shared_name());
    const auto [entry, is_new] =
        resources_.try_emplace({string_of(options.container()), name}, std::ssize(variables_));
    if (is_new) variables_.push_back({name, {}});
    subgraph.variables[at(op.outputs(), 0, "output")] = entry->second;
  }
  const bool assigns = step.source.op == "ASSIGN_VARIABLE";
  if (!assigns && step.source.op != "READ_VARIABLE") return;
  const auto handle = subgraph.variables.find(at(op.inputs(), 0, "input"));
  if (handle == subgraph.variables.end()) {
    subgraph.assigns_any = subgraph.assigns_any || assigns;
    return;
  }
  if (assigns) subgraph.assigned.insert(handle->second);
  variables_[handle->second].type =
      subgraph.declared_type(assigns ? at(op.inputs(), 1, "input") : at(op.outputs(), 0, "output"));
}

}  // namespace isobit::tflite
