#include "options.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>

namespace isobit::cli {

void ModelOptions::add_to(CLI::App& command) {
  command.add_option("model", path, "The model file")->required()->type_name("FILE");
  command.add_option("-d,--device", options.device, "One of those that 'isobit devices' lists")
      ->capture_default_str();
  command.add_option("-t,--threads", options.threads, "The most threads to use; 0 for all allowed")
      ->check(at_least(0))
      ->capture_default_str();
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
