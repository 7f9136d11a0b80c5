#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "array_request.h"
#include "isobit/model.h"

namespace isobit::python {

/// Runs a model for any number of Python threads at once, each time from its initial state. The
/// calls are those of `ArrayRequest`.
class Runner {
 public:
  explicit Runner(Model model) : model_(std::move(model)) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  const Model& model() const { return model_; }

  nb::list run(nb::handle inputs, std::optional<double> timeout);
  std::vector<LayerProfile> profile(nb::handle inputs);

 private:
  class Lease;

  Model model_;
  /// Grows to the largest number of overlapping calls. The GIL guards it.
  std::vector<std::unique_ptr<ArrayRequest>> idle_;
  std::size_t request_count_ = 0;
};

}  // namespace isobit::python
