#pragma once

#include <CLI/App.hpp>
#include <string>
#include <vector>

#include "inputs.h"
#include "metadata.h"
#include "options.h"

namespace isobit::cli {

/// What every subcommand that runs a model takes.
struct FeedOptions {
  std::vector<std::string> arguments;
  InputOptions input;
  /// Whether an input without a file gets seeded noise.
  bool allows_noise = false;
  /// Seconds for one run. 0 for no limit.
  double timeout = 0;

  void add_to(CLI::App& command);
};

/// A model, compiled for a set of inputs.
struct Feed {
  Model model;
  std::vector<Input> inputs;

  /// With every input bound. It must not outlive them.
  Request request() const;
};

/// `model` was loaded with `loaded`. It is loaded again if the inputs have other shapes.
Feed fit(Model model, ModelOptions loaded, std::vector<Input> inputs);

/// Reads or makes each input, and fits the model to them.
Feed make_feed(const Model& model, const ModelOptions& loaded, const FeedOptions& options,
               const Metadata& metadata, Notes& notes);

/// Whether the file has a node that quantises.
bool quantizes_floats(const Model& model);

/// The output as the last run gave it, with its shape settled.
TensorInfo output_info(const Model& model, const Request& request, std::size_t index);

}  // namespace isobit::cli
