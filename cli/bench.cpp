#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "commands.h"
#include "feed.h"
#include "text.h"
#include "timing.h"

namespace isobit::cli {
namespace {

constexpr std::size_t kMinRuns = 5;
constexpr std::size_t kMaxRuns = 1'000'000;
constexpr std::size_t kMaxProfileRuns = 101;

struct BenchOptions {
  ModelOptions model;
  FeedOptions feed{.allows_noise = true};
  double seconds = 1;
  std::size_t runs = 0;  ///< 0 leaves the count to `seconds`.
  std::size_t warmup = 3;
  bool json = false;
};

struct Measurement {
  std::vector<double> milliseconds;  ///< Of each run, in ascending order.
  std::vector<LayerProfile> layers;  ///< With median times.
  std::int64_t multiply_adds = 0;
  Notes notes;
};

/// Interpolates between the two nearest samples, as NumPy does.
double percentile(const std::vector<double>& sorted, double percent) {
  const double position = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], position - static_cast<double>(below));
}

std::vector<double> time_runs(Request& request, const BenchOptions& options) {
  for (std::size_t run = 0; run < options.warmup; ++run) timed_run(request, options.feed.timeout);
  std::vector<double> times;
  double total = 0;
  const auto enough = [&] {
    if (options.runs > 0) return times.size() == options.runs;
    return times.size() == kMaxRuns || (times.size() >= kMinRuns && total >= options.seconds * 1e3);
  };
  while (!enough()) total += times.emplace_back(timed_run(request, options.feed.timeout));
  std::ranges::sort(times);
  return times;
}

std::vector<LayerProfile> median_profile(Request& request, std::size_t runs) {
  std::vector<LayerProfile> layers;
  std::vector<std::vector<double>> seconds;
  for (std::size_t run = 0; run < runs; ++run) {
    request.reset();  // State could send runs down different branches.
    layers = request.profile();
    seconds.resize(layers.size());
    for (std::size_t i = 0; i < layers.size(); ++i) seconds[i].push_back(layers[i].seconds);
  }
  for (std::size_t i = 0; i < layers.size(); ++i) {
    std::ranges::sort(seconds[i]);
    layers[i].seconds = percentile(seconds[i], 50);
  }
  return layers;
}

Measurement measure(const Feed& feed, const BenchOptions& options) {
  Request request = feed.request();
  Measurement result;
  result.milliseconds = time_runs(request, options);
  result.layers = median_profile(request, std::min(result.milliseconds.size(), kMaxProfileRuns));
  // Unlike the summary, this leaves out untaken branches, and needs no shape known at load.
  for (const LayerProfile& layer : result.layers) result.multiply_adds += layer.multiply_adds;
  return result;
}

std::array<std::pair<const char*, double>, 6> statistics(const std::vector<double>& sorted) {
  const double sum = std::accumulate(sorted.begin(), sorted.end(), 0.0);
  return {{{"min", sorted.front()},
           {"p50", percentile(sorted, 50)},
           {"p90", percentile(sorted, 90)},
           {"p99", percentile(sorted, 99)},
           {"max", sorted.back()},
           {"mean", sum / static_cast<double>(sorted.size())}}};
}

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

double gmacs(const LayerProfile& layer) {
  return ratio(static_cast<double>(layer.multiply_adds) / 1e9, layer.seconds);
}

double gmacs(const Measurement& result) {
  const auto multiply_adds = static_cast<double>(result.multiply_adds);
  return ratio(multiply_adds / 1e6, percentile(result.milliseconds, 50));
}

void print_layers(const std::vector<LayerProfile>& layers) {
  double total = 0;
  for (const LayerProfile& layer : layers) total += layer.seconds;
  Table table(">>>><<<");
  table.add({"task", "us", "%", "GMAC/s", "op", "output", "kernel"});
  for (const LayerProfile& layer : layers) {
    table.add({fmt::to_string(layer.task), fmt::format("{:.1f}", layer.seconds * 1e6),
               fmt::format("{:.1f}", 100 * ratio(layer.seconds, total)),
               layer.multiply_adds > 0 ? fmt::format("{:.1f}", gmacs(layer)) : "", layer.op,
               layer.output, layer.kernel});
  }
  table.print();
}

void print_text(const Model& model, const ModelOptions& options, const Measurement& result) {
  print_notes(result.notes);
  for (const TensorInfo& input : model.inputs()) {
    fmt::print("Input {}  {}\n", printable(input.name), type_text(input));
  }
  fmt::print("\nLayers (medians)\n");
  print_layers(result.layers);
  fmt::print("\nLatency of {} runs on {}: {:.1f} GMAC/s\n", result.milliseconds.size(),
             device_text(options.options.device, model.summary().threads), gmacs(result));
  Table table("<>");
  for (const auto& [name, value] : statistics(result.milliseconds)) {
    table.add({name, fmt::format("{:.3f} ms", value)});
  }
  table.print();
}

Json measurement_json(const Model& model, const ModelOptions& options, const Measurement& result) {
  Json latency;
  for (const auto& [name, value] : statistics(result.milliseconds)) latency[name] = value;
  Json layers = Json::array();
  for (const LayerProfile& layer : result.layers) {
    layers.push_back({{"task", layer.task},
                      {"op", layer.op},
                      {"kernel", layer.kernel},
                      {"output", layer.output},
                      {"nodes", layer.nodes},
                      {"multiply_adds", layer.multiply_adds},
                      {"time_ms", layer.seconds * 1e3},
                      {"gmacs", gmacs(layer)}});
  }
  return {{"model", options.path},
          {"device", options.options.device},
          {"threads", model.summary().threads},
          {"runs", result.milliseconds.size()},
          {"latency_ms", latency},
          {"inputs", tensors_json(model.inputs())},
          {"multiply_adds", result.multiply_adds},
          {"gmacs", gmacs(result)},
          {"layers", layers},
          {"notes", result.notes}};
}

}  // namespace

void add_bench(CLI::App& app) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App& command = *app.add_subcommand("bench", "Time a model and each of its layers");
  options->model.add_to(command);
  options->feed.add_to(command);
  auto* seconds = command.add_option("-s,--seconds", options->seconds, "How long to time for")
                      ->check(at_least(0))
                      ->capture_default_str();
  command.add_option("-n,--runs", options->runs, "Time this many runs instead")
      ->check(at_least(1))
      ->excludes(seconds);
  command.add_option("--warmup", options->warmup, "Untimed runs at the start")
      ->check(at_least(0))
      ->capture_default_str();
  add_json_flag(command, options->json);

  command.callback([options] {
    const Model loaded = options->model.load();
    Notes notes;
    const Metadata metadata = read_metadata(loaded, notes);
    const Feed feed = make_feed(loaded, options->model, options->feed, metadata, notes);
    const Model& model = feed.model;
    Measurement result = measure(feed, *options);
    result.notes = notes;
    if (options->json) {
      print_json(measurement_json(model, options->model, result));
    } else {
      print_text(model, options->model, result);
    }
  });
}

}  // namespace isobit::cli
