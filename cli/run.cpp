#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "commands.h"
#include "failure.h"
#include "files.h"
#include "inputs.h"
#include "labels.h"
#include "metadata.h"
#include "npy.h"
#include "options.h"
#include "outputs.h"
#include "text.h"
#include "timing.h"

namespace isobit::cli {
namespace {

namespace fs = std::filesystem;

struct RunOptions {
  ModelOptions model;
  std::vector<std::string> arguments;
  InputOptions input;
  std::string labels;
  std::string output;
  std::size_t top = 5;
  bool json = false;
};

struct Result {
  std::vector<std::string> input_files;
  std::vector<Input> inputs;
  std::vector<std::string> output_files;  ///< Empty without --output.
  std::vector<OutputDigest> outputs;
  double milliseconds = 0;
  Notes notes;
};

/// Refuses any that is also a file that the command reads.
std::vector<std::string> output_files(const RunOptions& options, std::size_t count,
                                      std::vector<std::string> sources) {
  if (options.output.empty()) return {};
  if (fs::is_directory(options.output))
    fail("{}: --output is a folder, not a file", options.output);
  sources.insert(sources.end(), {options.model.path, options.labels});
  std::vector<std::string> files;
  for (std::size_t index = 0; index < count; ++index) {
    fs::path path = options.output;
    if (count > 1) path.replace_extension(fmt::format(".{}{}", index, path.extension().string()));
    for (const std::string& source : sources) {
      std::error_code missing;
      if (fs::equivalent(path, source, missing)) {
        fail("{}: --output would overwrite a file that this command reads", path.string());
      }
    }
    files.push_back(path.string());
  }
  return files;
}

std::vector<Input> read_inputs(const Model& model, const std::vector<std::string>& files,
                               const InputOptions& options, const Metadata& metadata,
                               Notes& notes) {
  std::vector<Input> inputs;
  for (std::size_t index = 0; index < files.size(); ++index) {
    const auto entry = metadata.normalizations.find(index);
    const auto* declared = entry == metadata.normalizations.end() ? nullptr : &entry->second;
    inputs.push_back(read_input(files[index], model.inputs()[index], options, declared, notes));
  }
  const auto is_array = [](const Input& input) { return !input.normalization; };
  if ((!options.mean.empty() || !options.std.empty() || options.bgr) &&
      std::ranges::all_of(inputs, is_array)) {
    fail("--mean, --std and --bgr apply to pictures, but no input is one");
  }
  return inputs;
}

/// A fault in the model's own labels only costs the names, as the user cannot mend it.
Labels packed_labels(const std::string& model_path, const std::string& name, std::size_t classes,
                     Notes& notes) {
  try {
    return parse_labels(read_packed_file(model_path, name, kMaxLabelFileBytes), classes, notes);
  } catch (const std::runtime_error& error) {
    notes.push_back(fmt::format("cannot use the model's labels '{}': {}", name, error.what()));
    return {};
  }
}

/// The labels of each output. --labels goes to the first that holds scores.
std::vector<Labels> read_labels(const Model& model, const RunOptions& options,
                                const Metadata& metadata, Notes& notes) {
  std::vector<Labels> labels(model.outputs().size());
  bool user_labels_left = !options.labels.empty();
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (!holds_scores(model.outputs()[index])) continue;
    const std::size_t classes = model.outputs()[index].elements();
    if (user_labels_left) {
      labels[index] = concerning(options.labels, [&] {
        return parse_labels(read_file(options.labels, kMaxLabelFileBytes), classes, notes);
      });
      user_labels_left = false;
    } else if (metadata.label_files.contains(index)) {
      labels[index] =
          packed_labels(options.model.path, metadata.label_files.at(index), classes, notes);
    }
  }
  if (user_labels_left) notes.emplace_back("--labels is unused: no output is a list of scores");
  return labels;
}

Result run(const Model& model, const RunOptions& options) {
  Result result;
  result.input_files = assign_files(options.arguments, model.inputs());
  result.output_files = output_files(options, model.outputs().size(), result.input_files);
  const Metadata metadata = read_metadata(model, result.notes);
  result.inputs = read_inputs(model, result.input_files, options.input, metadata, result.notes);
  const std::vector<Labels> labels = read_labels(model, options, metadata, result.notes);

  Request request = model.request();
  for (std::size_t index = 0; index < result.inputs.size(); ++index) {
    request.bind_input(index, {model.inputs()[index].dtype, result.inputs[index].bytes});
  }
  result.milliseconds = timed_run(request);

  for (std::size_t index = 0; index < model.outputs().size(); ++index) {
    const TensorInfo& tensor = model.outputs()[index];
    const auto bytes = request.output(index).bytes;
    result.outputs.emplace_back(tensor, bytes, labels[index], options.top);
    if (result.output_files.empty()) continue;
    const std::string& path = result.output_files[index];
    concerning(path, [&] { write_file(path, encode_npy(tensor, bytes)); });
  }
  return result;
}

void print_text(const Model& model, const RunOptions& options, const Result& result) {
  for (const std::string& note : result.notes) fmt::print("Note: {}\n", printable(note));
  for (const OutputDigest& output : result.outputs) output.print();
  for (const std::string& path : result.output_files) fmt::print("Wrote {}\n", printable(path));
  fmt::print("Ran in {:.3f} ms on {}\n", result.milliseconds,
             device_text(options.model.options.device, model.summary().threads));
}

Json result_json(const Model& model, const RunOptions& options, const Result& result) {
  Json inputs = Json::array();
  for (std::size_t index = 0; index < result.inputs.size(); ++index) {
    Json& input = inputs.emplace_back(tensor_json(model.inputs()[index]));
    input["file"] = result.input_files[index];
    if (const auto& normalization = result.inputs[index].normalization) {
      for (const float value : normalization->mean) input["mean"].push_back(float_json(value));
      for (const float value : normalization->std) input["std"].push_back(float_json(value));
    }
  }
  Json outputs = Json::array();
  for (std::size_t index = 0; index < result.outputs.size(); ++index) {
    Json& output = outputs.emplace_back(result.outputs[index].json());
    if (!result.output_files.empty()) output["file"] = result.output_files[index];
  }
  return {{"model", options.model.path},
          {"device", options.model.options.device},
          {"threads", model.summary().threads},
          {"inputs", inputs},
          {"outputs", outputs},
          {"time_ms", result.milliseconds},
          {"notes", result.notes}};
}

void add_per_channel_option(CLI::App& command, const std::string& name, std::vector<float>& values,
                            const std::string& description) {
  command.add_option(name, values, description)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("X[,X,X]");
}

}  // namespace

void add_run(CLI::App& app) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& command = *app.add_subcommand("run", "Run a model on pictures or arrays");
  options->model.add_to(command);
  command
      .add_option("inputs", options->arguments,
                  "A JPEG, PNG, BMP or .npy file for each input, in order or as NAME=FILE")
      ->type_name("FILE");
  command.add_option("-k,--top", options->top, "How many classes to show")
      ->check(at_least(1))
      ->capture_default_str();
  command.add_option("-l,--labels", options->labels, "Class names, one a line")->type_name("FILE");
  command
      .add_option("-o,--output", options->output,
                  "Write the output as .npy; several go to out.0.npy, out.1.npy...")
      ->type_name("FILE");
  add_per_channel_option(command, "--mean", options->input.mean,
                         "Subtract this from pixels, which run from 0 to 255");
  add_per_channel_option(command, "--std", options->input.std, "Then divide them by this");
  command.add_flag("--bgr", options->input.bgr, "Feed pictures as blue, green, red");
  command.add_flag("--quantize", options->input.quantize,
                   "Convert float32 and float64 arrays to the input's type");
  add_json_flag(command, options->json);

  command.callback([options] {
    const Model model = options->model.load();
    const Result result = run(model, *options);
    if (options->json) {
      print_json(result_json(model, *options, result));
    } else {
      print_text(model, *options, result);
    }
  });
}

}  // namespace isobit::cli
