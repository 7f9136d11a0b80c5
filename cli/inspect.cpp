#include <fmt/format.h>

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
  Table table("<<<");
  for (const TensorInfo& tensor : tensors) {
    const std::string quantization =
        fmt::format("scale {}, zero point {}", tensor.scale, tensor.zero_point);
    table.add({tensor.name, type_text(tensor), tensor.scale != 0 ? quantization : ""});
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

void print_text(const Model& model, const ModelOptions& options) {
  const Summary& summary = model.summary();
  fmt::print("{} ({})\n", printable(options.path), summary.format);
  print_tensors("Inputs", model.inputs());
  print_tensors("Outputs", model.outputs());
  print_ops(model);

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

Json tensors_json(const std::vector<TensorInfo>& tensors) {
  Json result = Json::array();
  for (const TensorInfo& tensor : tensors) result.push_back(tensor_json(tensor));
  return result;
}

Json model_json(const Model& model, const ModelOptions& options) {
  const Summary& summary = model.summary();
  const Placement& placement = model.placement();
  Json nodes = Json::array();
  for (const auto& [name, op, device] : placement.nodes) {
    nodes.push_back(
        {{"name", name}, {"op", op}, {"device", device.empty() ? Json() : Json(device)}});
  }
  return {{"model", options.path},
          {"device", options.options.device},
          {"threads", summary.threads},
          {"format", summary.format},
          {"inputs", tensors_json(model.inputs())},
          {"outputs", tensors_json(model.outputs())},
          {"ops", summary.ops},
          {"multiply_adds", summary.multiply_adds},
          {"constant_bytes", summary.constant_bytes},
          {"activation_bytes", summary.activation_bytes},
          {"exact", placement.exact},
          {"first_inexact_node", placement.exact ? Json() : Json(placement.first_inexact_node)},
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
