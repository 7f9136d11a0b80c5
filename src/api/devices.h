#pragma once

#include "isobit/model.h"
#include "runtime/device.h"

namespace isobit {

/// The device that `options` names. This is the one place that knows every device.
std::shared_ptr<const Device> open_device(const Options& options);

}  // namespace isobit
