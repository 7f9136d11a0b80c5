#pragma once

#include <nanobind/nanobind.h>

namespace isobit::python {

/// Defines the read-only classes that describe a tensor, a model, a run and a device.
void define_reports(nanobind::module_& module);

}  // namespace isobit::python
