#pragma once

#include "isobit/error.h"    // IWYU pragma: export
#include "isobit/model.h"    // IWYU pragma: export
#include "isobit/report.h"   // IWYU pragma: export
#include "isobit/request.h"  // IWYU pragma: export
#include "isobit/tensor.h"   // IWYU pragma: export
