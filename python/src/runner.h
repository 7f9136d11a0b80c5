#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <utility>
#include <vector>

#include "arrays.h"
#include "isobit/model.h"

namespace isobit::python {

/// Runs a model on NumPy arrays, for any number of Python threads at once. Every call needs the
/// GIL, and releases it while the model runs.
class Runner {
 public:
  explicit Runner(Model model) : model_(std::move(model)) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  const Model& model() const { return model_; }

  /// `inputs` is one array, a list or tuple in the model's order, or a mapping by name.
  nb::list run(nb::handle inputs);
  std::vector<LayerProfile> profile(nb::handle inputs);

 private:
  /// A request, and the arrays that must outlive its current run.
  struct Slot {
    Request request;
    std::vector<Array> inputs;
  };
  class Lease;

  void bind_inputs(Slot& slot, nb::handle inputs) const;
  void bind_in_order(Slot& slot, const nb::tuple& arrays) const;
  void bind_by_name(Slot& slot, nb::handle mapping) const;
  void bind_next(Slot& slot, nb::handle object) const;
  nb::list bind_new_outputs(Request& request) const;

  Model model_;
  /// Grows to the largest number of overlapping calls. The GIL guards it.
  std::vector<std::unique_ptr<Slot>> idle_;
  std::size_t slot_count_ = 0;
};

}  // namespace isobit::python
