#include "comparison.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "failure.h"
#include "pairing.h"
#include "text.h"
#include "timing.h"

namespace isobit::cli {
namespace {

struct Side {
  explicit Side(ModelOptions settings) : options(std::move(settings)), model(options.load()) {}

  bool takes_floats() const { return std::ranges::all_of(model.inputs(), is_float); }
  bool is_quantized() const { return !takes_floats() || quantizes_floats(model); }

  ModelOptions options;
  Model model;
};

struct Trace {
  std::vector<LayerOutput> layers;
  std::vector<LayerOutput> outputs;
};

Trace trace(const Feed& feed, double timeout) {
  Request request = feed.request();
  timed_run(request, timeout);
  Trace result;
  for (std::size_t index = 0; index < feed.model.outputs().size(); ++index) {
    const auto bytes = request.output(index).bytes;
    result.outputs.push_back(
        {{}, "", output_info(feed.model, request, index), {bytes.begin(), bytes.end()}});
  }
  request.reset();
  result.layers = request.dump();
  return result;
}

/// Gives `follower` the real values of `source`, input by input.
Feed follow(const Side& follower, const Feed& source, bool is_reshaped) {
  std::vector<Input> inputs = source.inputs;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const TensorInfo& from = source.model.inputs()[index];
    const TensorInfo& to = follower.model.inputs()[index];
    if (!is_reshaped && !takes_shape(follower.options.narrowed(to), from.shape)) {
      fail("the models are not twins: input '{}' is {}, and input '{}' is {}", from.name,
           type_text(from), to.name, type_text(to));
    }
    if (have_same_encoding(from, to)) continue;
    inputs[index].bytes = quantized(to, real_values(from, inputs[index].bytes));
  }
  return fit(follower.model, follower.options, std::move(inputs));
}

ComparedTensor compare_tensors(const LayerOutput& expected, const LayerOutput& actual,
                               bool is_by_name) {
  ComparedTensor result{actual.tensor, actual.op, expected.tensor.name, is_by_name};
  if (are_comparable(expected.tensor, actual.tensor))
    result.difference = difference(expected, actual);
  return result;
}

/// A converter may list outputs in another order, and under other names.
std::vector<ComparedTensor> compare_outputs(std::vector<LayerOutput> expected,
                                            const std::vector<LayerOutput>& actual) {
  std::vector<ComparedTensor> compared;
  for (const LayerOutput& output : actual) {
    const auto partner = std::ranges::max_element(expected, {}, [&](const LayerOutput& each) {
      return std::pair(are_comparable(each.tensor, output.tensor),
                       each.tensor.name == output.tensor.name);
    });
    compared.push_back(
        compare_tensors(*partner, output, partner->tensor.name == output.tensor.name));
    expected.erase(partner);
  }
  return compared;
}

}  // namespace

double ComparedTensor::snr() const {
  return difference ? difference->snr : -std::numeric_limits<double>::infinity();
}

Comparison compare(ModelOptions expected, ModelOptions actual, FeedOptions options) {
  const auto shapes = std::exchange(expected.options.shapes, {});
  actual.options.shapes = {};
  Side first(std::move(expected));
  Side second(std::move(actual));
  if (first.model.inputs().size() != second.model.inputs().size() ||
      first.model.outputs().size() != second.model.outputs().size()) {
    fail("the models are not twins: they have {} and {} inputs, and {} and {} outputs",
         first.model.inputs().size(), second.model.inputs().size(), first.model.outputs().size(),
         second.model.outputs().size());
  }

  // A quantised input tells how to normalise a picture, and a float one can hold its every value.
  const bool second_leads = second.is_quantized() && first.takes_floats() &&
                            !(first.is_quantized() && second.takes_floats());
  Side& leader = second_leads ? second : first;
  if (!shapes.empty()) {
    leader.options.options.shapes = shapes;
    leader.model = leader.options.load();
  }
  Comparison result;
  options.input.quantize = options.input.quantize || first.takes_floats() != second.takes_floats();
  const Metadata metadata = read_metadata(leader.model, result.notes);
  const Feed led = make_feed(leader.model, leader.options, options, metadata, result.notes);
  const Feed followed = follow(second_leads ? first : second, led, !shapes.empty());
  if (first.options.path != second.options.path && options.arguments.empty()) {
    result.notes.emplace_back(
        "the inputs are noise, which says little of how well a model is quantised");
  }

  const Trace wanted = trace(second_leads ? followed : led, options.timeout);
  const Trace got = trace(second_leads ? led : followed, options.timeout);
  const auto partners = pair_layers(wanted.layers, got.layers);
  for (std::size_t index = 0; index < partners.size(); ++index) {
    if (const auto& partner = partners[index]) {
      result.layers.push_back(
          compare_tensors(wanted.layers[partner->index], got.layers[index], partner->is_by_name));
    }
  }
  result.unpaired_layers = got.layers.size() - result.layers.size();
  result.outputs = compare_outputs(wanted.outputs, got.outputs);
  return result;
}

}  // namespace isobit::cli
