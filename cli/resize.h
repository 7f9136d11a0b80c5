#pragma once

#include <cstddef>

#include "picture.h"

namespace isobit::cli {

/// Bilinear resampling with antialiasing, as in Pillow and torchvision. (stb's resizer is not used
/// because no one version of it is in all the distributions that we build on.)
Picture resize(const Picture& source, std::size_t width, std::size_t height);

}  // namespace isobit::cli
