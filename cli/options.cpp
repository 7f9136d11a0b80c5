#include "options.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string_view>

namespace isobit::cli {
namespace {

/// Reads NAME=1x3x640x640. A name may hold '=' too, and a scalar has nothing after it.
void add_shape(const std::string& argument, Options& options) {
  const auto refuse = [&](std::string_view why) {
    throw CLI::ValidationError("--shape", fmt::format("'{}' {}", argument, why));
  };
  constexpr std::string_view kMalformed = "is not of the form NAME=1x3x640x640";
  const std::size_t equals = argument.rfind('=');
  if (equals == std::string::npos) refuse(kMalformed);
  Shape shape;
  const char* end = argument.data() + argument.size();
  for (const char* next = argument.data() + equals + 1; next != end;) {
    if (!shape.empty() && *next != 'x' && *next != ',') refuse(kMalformed);
    if (!shape.empty()) ++next;
    const auto [rest, error] = std::from_chars(next, end, shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) refuse(kMalformed);
    next = rest;
  }
  if (!options.shapes.emplace(argument.substr(0, equals), shape).second) {
    refuse("names an input for the second time");
  }
}

}  // namespace

void ModelOptions::add_to(CLI::App& command) {
  command.add_option("model", path, "The model file")->required()->type_name("FILE");
  command.add_option("-d,--device", options.device, "One of those that 'isobit devices' lists")
      ->capture_default_str();
  command.add_option("-t,--threads", options.threads, "The most threads to use; 0 for all allowed")
      ->check(at_least(0))
      ->capture_default_str();
  const auto add_shapes = [this](const std::vector<std::string>& arguments) {
    for (const std::string& argument : arguments) add_shape(argument, options);
  };
  command
      .add_option_function<std::vector<std::string>>("--shape", add_shapes,
                                                     "An input's shape; may be repeated")
      ->allow_extra_args(false)
      ->type_name("NAME=1x3x640x640");
  command.add_option("--batch", options.batch, "The inputs' first dimension")->check(at_least(1));
  command.add_option("--signature", options.signature, "The entry point, if the file has several");
}

TensorInfo ModelOptions::narrowed(TensorInfo input) const {
  std::optional<Shape>& declared = input.declared_shape;
  if (options.shapes.contains(input.name)) {
    declared = input.shape;
  } else if (options.batch > 0 && declared && !declared->empty()) {
    declared->front() = input.shape.front();
  }
  return input;
}

void add_json_flag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print one JSON document instead of text");
}

CLI::Validator at_least(double minimum) {
  const auto check = [minimum](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    if (std::isfinite(value) && value >= minimum) return std::string();
    return fmt::format("'{}' is not a number of at least {}", text, minimum);
  };
  return {check, ""};
}

}  // namespace isobit::cli
