#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "commands.h"
#include "failure.h"
#include "feed.h"
#include "files.h"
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
  FeedOptions feed;
  std::string labels;
  std::string output;
  std::size_t top = 5;
  bool json = false;
};

struct Result {
  Feed feed;
  Notes notes;
  std::vector<std::string> output_files = {};  ///< Empty without --output.
  std::vector<OutputDigest> outputs = {};
  double milliseconds = 0;
};

/// Refuses any that is also a file that the command reads.
std::vector<std::string> output_files(const RunOptions& options, const Feed& feed) {
  if (options.output.empty()) return {};
  if (fs::is_directory(options.output))
    fail("{}: --output is a folder, not a file", options.output);
  std::vector<std::string> sources = {options.model.path, options.labels};
  for (const Input& input : feed.inputs) sources.push_back(input.file.value_or(""));
  const std::size_t count = feed.model.outputs().size();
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
std::vector<Labels> read_labels(const std::vector<TensorInfo>& outputs, const RunOptions& options,
                                const Metadata& metadata, Notes& notes) {
  std::vector<Labels> labels(outputs.size());
  bool user_labels_left = !options.labels.empty();
  for (std::size_t index = 0; index < labels.size(); ++index) {
    if (!holds_scores(outputs[index])) continue;
    const std::size_t classes = outputs[index].elements();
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

Result run(const RunOptions& options) {
  const Model loaded = options.model.load();
  Notes notes;
  const Metadata metadata = read_metadata(loaded, notes);
  Result result{make_feed(loaded, options.model, options.feed, metadata, notes), notes};
  const Model& model = result.feed.model;
  result.output_files = output_files(options, result.feed);

  Request request = result.feed.request();
  result.milliseconds = timed_run(request, options.feed.timeout);
  std::vector<TensorInfo> tensors = model.outputs();
  for (std::size_t index = 0; index < tensors.size(); ++index)
    tensors[index] = output_info(model, request, index);
  const std::vector<Labels> labels = read_labels(tensors, options, metadata, result.notes);

  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const auto bytes = request.output(index).bytes;
    result.outputs.emplace_back(tensors[index], bytes, labels[index], options.top);
    if (result.output_files.empty()) continue;
    const std::string& path = result.output_files[index];
    concerning(path, [&] { write_file(path, encode_npy(tensors[index], bytes)); });
  }
  return result;
}

void print_text(const RunOptions& options, const Result& result) {
  const Summary& summary = result.feed.model.summary();
  print_notes(result.notes);
  for (const OutputDigest& output : result.outputs) output.print();
  for (const std::string& path : result.output_files) fmt::print("Wrote {}\n", printable(path));
  fmt::print("Ran in {:.3f} ms on {}{}\n", result.milliseconds,
             device_text(options.model.options.device, summary.threads),
             summary.is_compiled ? "" : ", with compiling for shapes that depend on the data");
}

Json result_json(const RunOptions& options, const Result& result) {
  const auto& [model, given] = result.feed;
  Json inputs = Json::array();
  for (std::size_t index = 0; index < given.size(); ++index) {
    Json& input = inputs.emplace_back(tensor_json(model.inputs()[index]));
    input["file"] = given[index].file.value_or("");
    if (const auto& normalization = given[index].normalization) {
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

}  // namespace

void add_run(CLI::App& app) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& command = *app.add_subcommand("run", "Run a model on pictures or arrays");
  options->model.add_to(command);
  options->feed.add_to(command);
  command.add_option("-k,--top", options->top, "How many classes to show")
      ->check(at_least(1))
      ->capture_default_str();
  command.add_option("-l,--labels", options->labels, "Class names, one a line")->type_name("FILE");
  command
      .add_option("-o,--output", options->output,
                  "Write the output as .npy; several go to out.0.npy, out.1.npy...")
      ->type_name("FILE");
  add_json_flag(command, options->json);

  command.callback([options] {
    const Result result = run(*options);
    if (options->json) {
      print_json(result_json(*options, result));
    } else {
      print_text(*options, result);
    }
  });
}

}  // namespace isobit::cli
