#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "commands.h"
#include "options.h"
#include "text.h"

namespace isobit::cli {
namespace {

struct InspectOptions {
  ModelOptions model;
  bool json = false;
};

void print_tensors(std::string_view title, const std::vector<TensorInfo>& tensors) {
  fmt::print("\n{}\n", title);
  Table table("<<<<");
  for (const TensorInfo& tensor : tensors) {
    const std::string quantization =
        fmt::format("scale {}, zero point {}", tensor.scale, tensor.zero_point);
    const Shape declared = tensor.declared_shape.value_or(tensor.shape);
    const std::string in_file = declared != tensor.shape ? type_text("declared ", declared) : "";
    table.add({tensor.name, type_text(tensor), tensor.scale != 0 ? quantization : "", in_file});
  }
  table.print();
}

void print_ops(const Model& model) {
  fmt::print("\nOps\n");
  Table table("><<");
  for (const auto& entry : model.summary().ops) {
    const auto folded = std::ranges::count_if(model.placement().nodes, [&](const auto& node) {
      return node.op == entry.first && node.device.empty();
    });
    table.add({fmt::to_string(entry.second), entry.first,
               folded > 0 ? fmt::format("{} folded away", folded) : ""});
  }
  table.print();
}

/// Why a model has no costs yet, and how to get them.
void print_not_compiled(const Model& model) {
  std::vector<std::string> options;
  for (const TensorInfo& input : model.inputs()) {
    if (!input.has_shape()) options.push_back(printable(shape_option_text(input)));
  }
  if (options.empty()) {
    fmt::print(
        "\nA shape depends on the data, so the model is compiled as it runs.\n"
        "'isobit bench' shows its layers and arithmetic for given inputs.\n");
  } else {
    fmt::print(
        "\nSizes are open, so the model is compiled when it first runs. For its costs, add\n  {}\n",
        fmt::join(options, " "));
  }
}

void print_text(const Model& model, const ModelOptions& options) {
  const Summary& summary = model.summary();
  fmt::print("{} ({})\n", printable(options.path), summary.format);
  print_tensors("Inputs", model.inputs());
  print_tensors("Outputs", model.outputs());
  if (!summary.signatures.empty()) {
    fmt::print("\nSignatures\n");
    for (const std::string& name : summary.signatures) fmt::print("  {}\n", printable(name));
  }
  print_ops(model);
  if (summary.has_state)
    fmt::print("\nThe model keeps state from one run of a request to the next.\n");
  if (!summary.is_compiled) return print_not_compiled(model);

  fmt::print("\nOn {}\n", device_text(options.options.device, summary.threads));
  Table table("<<");
  table.add({"arithmetic", quantity_text(static_cast<double>(summary.multiply_adds), "MAC")});
  table.add({"constants", quantity_text(static_cast<double>(summary.constant_bytes), "B")});
  table.add({"activations", quantity_text(static_cast<double>(summary.activation_bytes), "B")});
  const Placement& placement = model.placement();
  table.add({"exact", placement.exact
                          ? "yes: the same bytes on every device"
                          : fmt::format("no, from node '{}' on", placement.first_inexact_node)});
  table.print();
}

Json model_json(const Model& model, const ModelOptions& options) {
  const Summary& summary = model.summary();
  const Placement& placement = model.placement();
  Json nodes = Json::array();
  for (const auto& [name, op, device] : placement.nodes) {
    nodes.push_back(
        {{"name", name}, {"op", op}, {"device", device.empty() ? Json() : Json(device)}});
  }
  const auto if_compiled = [&](Json value) {
    return summary.is_compiled ? std::move(value) : Json();
  };
  return {
      {"model", options.path},
      {"device", options.options.device},
      {"threads", summary.threads},
      {"format", summary.format},
      {"inputs", tensors_json(model.inputs())},
      {"outputs", tensors_json(model.outputs())},
      {"ops", summary.ops},
      {"signatures", summary.signatures},
      {"has_state", summary.has_state},
      {"is_compiled", summary.is_compiled},
      {"multiply_adds", if_compiled(summary.multiply_adds)},
      {"constant_bytes", if_compiled(summary.constant_bytes)},
      {"activation_bytes", if_compiled(summary.activation_bytes)},
      {"exact", if_compiled(placement.exact)},
      {"first_inexact_node", placement.exact ? Json() : if_compiled(placement.first_inexact_node)},
      {"nodes", nodes}};
}

}  // namespace

void add_inspect(CLI::App& app) {
  const auto options = std::make_shared<InspectOptions>();
  CLI::App& command =
      *app.add_subcommand("inspect", "Show a model's inputs, outputs, ops, arithmetic and memory");
  options->model.add_to(command);
  add_json_flag(command, options->json);

  command.callback([options] {
    const Model model = options->model.load();
    if (options->json) {
      print_json(model_json(model, options->model));
    } else {
      print_text(model, options->model);
    }
  });
}

}  // namespace isobit::cli
