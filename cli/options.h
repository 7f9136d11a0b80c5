#pragma once

#include <CLI/App.hpp>
#include <string>

#include "isobit/isobit.h"

namespace isobit::cli {

/// What every subcommand that loads a model takes.
struct ModelOptions {
  std::string path;
  Options options;

  void add_to(CLI::App& command);
  Model load() const { return isobit::load(path, options); }

  /// An input of the loaded model, with `declared_shape` cut down to what these options leave open.
  TensorInfo narrowed(TensorInfo input) const;
};

void add_json_flag(CLI::App& command, bool& json);

/// Accepts a number from `minimum` up, with a plainer message than CLI11's ranges have.
CLI::Validator at_least(double minimum);

}  // namespace isobit::cli
