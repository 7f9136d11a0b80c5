#pragma once

#include <functional>
#include <map>
#include <string>

#include "import/tflite/context.h"

namespace isobit::tflite {

/// Adds the nodes for one operator, and writes its outputs.
using Converter = std::function<void(const OpContext&)>;
/// By the name that `Reader::op_name` gives.
using Converters = std::map<std::string, Converter, std::less<>>;

Converters elementwise_converters();
Converters layout_converters();
Converters layer_converters();

}  // namespace isobit::tflite
