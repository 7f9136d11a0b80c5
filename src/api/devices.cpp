#include "api/devices.h"

#include "devices/cpu/cpu_device.h"
#include "devices/reference/reference_device.h"
#include "graph/text.h"

namespace isobit {

std::shared_ptr<const Device> open_device(const Options& options) {
  if (options.device == "cpu") return cpu::make_device(options.threads);
  if (options.device == "reference") return make_reference_device();
  fail(ErrorCode::InvalidArgument, "there is no device '{}'; the devices are cpu and reference",
       options.device);
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> found;
  for (const char* name : {"cpu", "reference"}) {
    found.push_back({name, open_device({.device = name})->description()});
  }
  return found;
}

}  // namespace isobit
