#include "import/tflite/converters.h"

namespace isobit::tflite {

const Converters& converters() {
  static const Converters kAll = [] {
    Converters all;
    for (const auto family :
         {control_converters, detection_converters, elementwise_converters, filter_converters,
          index_converters, layer_converters, layout_converters, rearranging_converters,
          recurrent_converters, signal_converters}) {
      all.merge(family());
    }
    return all;
  }();
  return kAll;
}

}  // namespace isobit::tflite
