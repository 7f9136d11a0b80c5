#include "feed.h"

#include <algorithm>
#include <random>
#include <utility>

#include "failure.h"
#include "text.h"

namespace isobit::cli {
namespace {

/// The stride of most detectors and segmenters, whose skip connections fit no other sizes.
constexpr std::int64_t kUsualStride = 32;

/// Noise over a byte's whole range, or in [-1, 1]. Wide integers may be indices, and stay zero.
Input noise(const TensorInfo& tensor, std::mt19937& random) {
  if (!tensor.has_shape()) {
    fail("input '{}' is {}, which leaves a size open; give it a file, or {}", tensor.name,
         type_text(tensor), shape_option_text(tensor));
  }
  std::vector<std::byte> bytes(tensor.bytes());
  if (is_float(tensor)) {
    std::vector<float> real(tensor.elements());
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::ranges::generate(real, [&] { return uniform(random); });
    tensor.quantize(real, bytes);
  } else if (tensor.scale != 0 || tensor.dtype == DType::UInt8 || tensor.dtype == DType::Int8) {
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random()); });
  }
  return {tensor.shape, std::move(bytes)};
}

/// A model that starts by quantising its float input was calibrated on real pictures, so the range
/// that it chose tells how they were normalised. Only a dump shows that range.
std::optional<Normalization> calibrated_normalization(const Model& model) {
  const Summary& summary = model.summary();
  const auto has = [&](const char* op) { return summary.ops.contains(op); };
  // A dump has no deadline.
  if (!quantizes_floats(model) || has("Loop") || has("WHILE") || !summary.is_compiled ||
      model.inputs().size() != 1 || !is_float(model.inputs()[0])) {
    return {};
  }
  const TensorInfo& input = model.inputs()[0];
  const Feed blank{model, {{input.shape, std::vector<std::byte>(input.bytes())}}};
  for (const LayerOutput& layer : blank.request().dump()) {
    if (layer.tensor.elements() != input.elements()) break;
    if (layer.tensor.scale != 0) return usual_normalization(layer.tensor);
    if (layer.op != "Transpose" && layer.op != "TRANSPOSE") break;
  }
  return {};
}

std::vector<Input> read_inputs(const Model& model, const ModelOptions& loaded,
                               const FeedOptions& options, const Metadata& metadata, Notes& notes) {
  const auto files = assign_files(options.arguments, model.inputs(), options.allows_noise);
  InputOptions settings = options.input;
  settings.bgr = settings.bgr || metadata.bgr;
  std::mt19937 random(0);
  std::vector<Input> inputs;
  for (std::size_t index = 0; index < files.size(); ++index) {
    const TensorInfo& tensor = model.inputs()[index];
    const auto entry = metadata.normalizations.find(index);
    const NormalizationHints hints{
        entry == metadata.normalizations.end() ? nullptr : &entry->second,
        [&] { return calibrated_normalization(model); }};
    const std::optional<std::string>& file = files[index];
    inputs.push_back(file ? read_input(*file, loaded.narrowed(tensor), settings, hints, notes)
                          : noise(tensor, random));
    inputs.back().file = file;
  }
  const auto is_array = [](const Input& input) { return !input.normalization; };
  if ((!settings.mean.empty() || !settings.std.empty() || options.input.bgr) &&
      std::ranges::all_of(inputs, is_array)) {
    fail("--mean, --std and --bgr apply to pictures, but no input is one");
  }
  return inputs;
}

void add_per_channel_option(CLI::App& command, const std::string& name, std::vector<float>& values,
                            const std::string& description) {
  command.add_option(name, values, description)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("X[,X,X]");
}

}  // namespace

void FeedOptions::add_to(CLI::App& command) {
  command
      .add_option(
          "inputs", arguments,
          fmt::format("A JPEG, PNG, BMP or .npy file, or a number, for each input: in order "
                      "or as NAME=FILE{}",
                      allows_noise ? ". The rest get noise" : ""))
      ->type_name("FILE");
  add_per_channel_option(command, "--mean", input.mean,
                         "Subtract this from pixels, which run from 0 to 255");
  add_per_channel_option(command, "--std", input.std, "Then divide them by this");
  command.add_flag("--bgr", input.bgr, "Feed pictures as blue, green, red");
  command.add_flag("--quantize", input.quantize,
                   "Convert float32 and float64 arrays to the input's type");
  command.add_option("--timeout", timeout, "Stop a run that takes longer; 0 for no limit")
      ->check(at_least(0))
      ->type_name("SECONDS");
}

Request Feed::request() const {
  Request request = model.request();
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    request.bind_input(index, {model.inputs()[index].dtype, inputs[index].bytes});
  }
  return request;
}

Feed fit(Model model, ModelOptions loaded, std::vector<Input> inputs) {
  if (std::ranges::equal(model.inputs(), inputs, {}, &TensorInfo::shape, &Input::shape)) {
    return {std::move(model), std::move(inputs)};
  }
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    loaded.options.shapes[model.inputs()[index].name] = inputs[index].shape;
  }
  return {loaded.load(), std::move(inputs)};
}

Feed make_feed(const Model& model, const ModelOptions& loaded, const FeedOptions& options,
               const Metadata& metadata, Notes& notes) {
  const Notes earlier = notes;
  std::vector<Input> inputs = read_inputs(model, loaded, options, metadata, notes);
  const bool has_own_size = std::ranges::any_of(inputs, &Input::has_pictures_size);
  try {
    return fit(model, loaded, std::move(inputs));
  } catch (const Error& error) {
    const ErrorCode code = error.code();
    if (!has_own_size || (code != ErrorCode::InvalidModel && code != ErrorCode::InvalidArgument))
      throw;
  }
  FeedOptions rounded = options;
  rounded.input.size_multiple = kUsualStride;
  notes = earlier;
  notes.push_back(fmt::format(
      "the model does not take the picture's own size, so that was rounded to a multiple of {}",
      kUsualStride));
  return fit(model, loaded, read_inputs(model, loaded, rounded, metadata, notes));
}

bool quantizes_floats(const Model& model) {
  return model.summary().ops.contains("QuantizeLinear") || model.summary().ops.contains("QUANTIZE");
}

TensorInfo output_info(const Model& model, const Request& request, std::size_t index) {
  TensorInfo tensor = model.outputs()[index];
  if (const auto shape = request.output(index).shape)
    tensor.shape.assign(shape->begin(), shape->end());
  return tensor;
}

}  // namespace isobit::cli
