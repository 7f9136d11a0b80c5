#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>

#include "commands.h"
#include "comparison.h"
#include "failure.h"
#include "text.h"

namespace isobit::cli {
namespace {

constexpr int kDifferent = 3;

struct CompareOptions {
  ModelOptions model;
  FeedOptions feed{.allows_noise = true};
  std::string against;
  std::optional<double> min_snr;
  bool json = false;
};

/// Points into a comparison. The tensors are null if all are equal.
struct Verdict {
  const ComparedTensor* first_difference = nullptr;
  const ComparedTensor* lowest_snr = nullptr;
  /// Null too if no tensor that differs is an integer one.
  const ComparedTensor* largest_step = nullptr;
  bool passes = true;
};

double steps(const ComparedTensor* each) {
  return each != nullptr && each->difference ? each->difference->largest_step.value_or(0) : 0;
}

Verdict judge(const Comparison& comparison, std::optional<double> min_snr) {
  Verdict verdict;
  for (const auto* list : {&comparison.layers, &comparison.outputs}) {
    for (const ComparedTensor& each : *list) {
      if (each.is_equal()) continue;
      if (verdict.first_difference == nullptr)
        verdict.first_difference = verdict.lowest_snr = &each;
      if (each.snr() < verdict.lowest_snr->snr()) verdict.lowest_snr = &each;
      if (steps(&each) > steps(verdict.largest_step)) verdict.largest_step = &each;
      const bool is_judged = !min_snr || list == &comparison.outputs;
      if (is_judged && !(min_snr && each.snr() >= *min_snr)) verdict.passes = false;
    }
  }
  return verdict;
}

/// TFLite's converter joins the names of all that it fused, which fills several lines.
std::string brief(const std::string& name) {
  const std::size_t end = name.find(';');
  return end == std::string::npos ? name : name.substr(0, end) + ";...";
}

void print_tensors(std::string_view title, const std::vector<ComparedTensor>& tensors) {
  fmt::print("{}\n", title);
  Table table(">>>><<<");
  table.add({"differ", "largest", "steps", "SNR dB", "op", "type", "name"});
  for (const ComparedTensor& each : tensors) {
    std::vector<std::string> row = {each.difference ? "equal" : "shape", "", "", ""};
    if (each.difference && !each.is_equal()) {
      const auto& [count, largest, step, snr] = *each.difference;
      const double share = static_cast<double>(count) / static_cast<double>(each.tensor.elements());
      row = {fmt::format("{:.3g}%", 100 * share), fmt::format("{:.3g}", largest),
             step ? fmt::format("{:.1f}", *step) : "", fmt::format("{:.1f}", snr)};
    }
    const std::string partner = each.is_paired_by_name ? "" : " ~ " + brief(each.expected_name);
    row.insert(row.end(), {each.op, type_text(each.tensor), brief(each.tensor.name) + partner});
    table.add(row);
  }
  table.print();
  fmt::print("\n");
}

std::string side_text(const ModelOptions& side) {
  return printable(fmt::format("{} on {}", side.path, side.options.device));
}

void print_text(const Comparison& comparison, const Verdict& verdict, const ModelOptions& expected,
                const ModelOptions& actual) {
  print_notes(comparison.notes);
  print_tensors("Layers", comparison.layers);
  print_tensors("Outputs", comparison.outputs);
  fmt::print("{} {} {}\n", side_text(actual),
             verdict.first_difference != nullptr ? "differs from" : "equals", side_text(expected));
  Table table("<<");
  table.add({"layers", fmt::format("{} compared, {} without a partner", comparison.layers.size(),
                                   comparison.unpaired_layers)});
  if (const auto* first = verdict.first_difference)
    table.add({"first difference", brief(first->tensor.name)});
  if (const auto* largest = verdict.largest_step) {
    table.add(
        {"largest step", fmt::format("{:.1f} in {}", steps(largest), brief(largest->tensor.name))});
  }
  if (const auto* lowest = verdict.lowest_snr) {
    table.add(
        {"lowest SNR", fmt::format("{:.1f} dB in {}", lowest->snr(), brief(lowest->tensor.name))});
  }
  table.print();
}

Json compared_json(const ComparedTensor* each) {
  if (each == nullptr) return {};
  Json result = tensor_json(each->tensor);
  const auto& difference = each->difference;
  result.update(
      {{"op", each->op},
       {"expected_name", each->expected_name},
       {"paired_by", each->is_paired_by_name ? "name" : "order"},
       {"equal", each->is_equal()},
       {"differing", difference ? Json(difference->count) : Json()},
       {"largest", difference ? Json(difference->largest) : Json()},
       {"largest_step", difference && difference->largest_step ? Json(steps(each)) : Json()},
       {"snr_db", each->snr()}});
  return result;
}

Json comparison_json(const Comparison& comparison, const Verdict& verdict,
                     const ModelOptions& expected, const ModelOptions& actual) {
  const auto side = [](const ModelOptions& each) {
    return Json{{"model", each.path}, {"device", each.options.device}};
  };
  const auto list = [](const std::vector<ComparedTensor>& tensors) {
    Json result = Json::array();
    for (const ComparedTensor& each : tensors) result.push_back(compared_json(&each));
    return result;
  };
  return {{"expected", side(expected)},
          {"actual", side(actual)},
          {"equal", verdict.first_difference == nullptr},
          {"first_difference", compared_json(verdict.first_difference)},
          {"largest_step", compared_json(verdict.largest_step)},
          {"lowest_snr", compared_json(verdict.lowest_snr)},
          {"layers", list(comparison.layers)},
          {"unpaired_layers", comparison.unpaired_layers},
          {"outputs", list(comparison.outputs)},
          {"notes", comparison.notes}};
}

/// Returns whether the two sides pass for the same.
bool run_comparison(CompareOptions options) {
  ModelOptions expected = options.model;
  ModelOptions actual = options.model;
  std::vector<std::string>& arguments = options.feed.arguments;
  if (!arguments.empty() && !may_be_input(arguments.front())) {
    actual.path = arguments.front();
    arguments.erase(arguments.begin());
  } else {
    expected.options.device = "reference";
  }
  if (!options.against.empty()) expected.options.device = options.against;

  const Comparison comparison = compare(expected, actual, options.feed);
  const Verdict verdict = judge(comparison, options.min_snr);
  if (options.json) {
    print_json(comparison_json(comparison, verdict, expected, actual));
  } else {
    print_text(comparison, verdict, expected, actual);
  }
  return verdict.passes;
}

}  // namespace

void add_compare(CLI::App& app, int& status) {
  const auto options = std::make_shared<CompareOptions>();
  CLI::App& command = *app.add_subcommand(
      "compare", "Show where two devices, or a model and its quantised twin, part");
  options->model.add_to(command);
  options->feed.add_to(command);
  command.add_option(
      "--against", options->against,
      "The device that is taken for right: reference, or for twins that of --device");
  command.add_option("--min-snr", options->min_snr, "Exit with 0 if every output has this SNR")
      ->check(at_least(0))
      ->type_name("DB");
  add_json_flag(command, options->json);
  command.footer(fmt::format(
      "A second model before the inputs is the twin: isobit compare float.onnx int8.onnx cat.jpg\n"
      "The exit code is 0 if all is equal, and {} if not.",
      kDifferent));

  command.callback([options, &status] { status = run_comparison(*options) ? 0 : kDifferent; });
}

}  // namespace isobit::cli
