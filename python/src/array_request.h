#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "arrays.h"
#include "isobit/model.h"

namespace isobit::python {

/// A request that takes and gives NumPy arrays. Every call needs the GIL, and releases it while the
/// model runs. Meanwhile any call but `cancel` is refused.
class ArrayRequest {
 public:
  explicit ArrayRequest(const Model& model);
  ArrayRequest(const ArrayRequest&) = delete;
  ArrayRequest& operator=(const ArrayRequest&) = delete;

  /// `inputs` is one array, a list or tuple in the model's order, or a mapping by name. `timeout`
  /// is in seconds.
  nb::list run(nb::handle inputs, std::optional<double> timeout);
  std::vector<LayerProfile> profile(nb::handle inputs);
  std::vector<LayerOutput> dump(nb::handle inputs);
  void reset();
  void cancel();

 private:
  class Call;

  void require_idle() const;
  void bind_inputs(nb::handle inputs);
  void bind_in_order(const nb::tuple& arrays);
  void bind_by_name(nb::handle mapping);
  void bind_next(nb::handle object);
  /// Empty if only the run will tell their shapes.
  nb::list bind_new_outputs();
  template <class Work>
  auto without_gil(const Work& work);

  Model model_;
  Request request_;
  /// They must outlive the call in progress.
  std::vector<Array> inputs_;
  bool may_never_end_;
  bool is_busy_ = false;
  /// Tells `cancel` from Ctrl-C.
  bool is_cancelled_by_caller_ = false;
};

}  // namespace isobit::python
