#pragma once

#include <map>
#include <string>

#include "import/tflite/context.h"

namespace isobit::tflite {

/// By the name that `Reader::op_name` gives.
using Converters = std::map<std::string, Converter, std::less<>>;

/// All of those below.
const Converters& converters();

Converters control_converters();
Converters detection_converters();
Converters elementwise_converters();
Converters filter_converters();
Converters index_converters();
Converters layer_converters();
Converters layout_converters();
Converters rearranging_converters();
Converters recurrent_converters();
Converters signal_converters();

}  // namespace isobit::tflite
