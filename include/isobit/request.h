#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

#include "isobit/export.h"
#include "isobit/report.h"
#include "isobit/tensor.h"

namespace isobit {

/// The working memory and bindings of one caller. It keeps its model alive. One thread uses a
/// request at a time; requests of the same model run side by side.
///
/// Binding records an address and copies nothing. The memory must stay valid until it is bound
/// anew or the last run ends, and an output must not overlap another bound tensor.
class ISOBIT_API Request {
 public:
  Request(Request&&) noexcept;
  Request& operator=(Request&&) noexcept;
  ~Request();

  /// Binds an input or output by name, to a vector, array or span of the tensor's element type.
  template <std::ranges::contiguous_range Range>
    requires std::ranges::borrowed_range<Range>
  void bind(std::string_view name, Range&& memory) {
    const std::span elements{memory};
    using Item = typename decltype(elements)::element_type;
    if constexpr (std::is_const_v<Item>) {
      bind(name, ConstTensorView{dtype_of<Item>(), std::as_bytes(elements)});
    } else {
      bind(name, TensorView{dtype_of<Item>(), std::as_writable_bytes(elements)});
    }
  }
  void bind(std::string_view name, const ConstTensorView& input);
  void bind(std::string_view name, const TensorView& input_or_output);

  /// Binds by position in `Model::inputs` or `Model::outputs`.
  void bind_input(std::size_t index, const ConstTensorView& memory);
  void bind_output(std::size_t index, const TensorView& memory);
  /// Sends an output to memory that the request owns, as before it was bound.
  void unbind_output(std::size_t index);

  /// Whether, for the inputs now bound, the outputs will have the shapes in `Model::outputs`.
  bool gives_listed_shapes() const;

  /// Runs the model. Every input must be bound. An output that is not goes to memory that the
  /// request owns. Later runs on the same shapes allocate nothing, unless a shape depends on data.
  void run();
  /// Throws `DeadlineExceeded` at the first task that would start after the deadline.
  void run(std::chrono::steady_clock::time_point deadline);

  /// Makes the run in progress, or else the next, throw `Cancelled`. Any thread may call it.
  void cancel() noexcept;

  /// Returns the model's state, such as an LSTM's, to its initial value. State otherwise lasts from
  /// run to run; a run that fails leaves it as it was.
  void reset() noexcept;

  /// Runs the model once and times each kernel.
  std::vector<LayerProfile> profile();

  /// Runs the model once and returns the output of each layer outside its loops and branches. The
  /// layers are the same on every device.
  std::vector<LayerOutput> dump();

  /// An output of the last run, valid until the next.
  ConstTensorView output(std::size_t index) const;

  /// The same, as elements. `T` must be the output's type.
  template <class T>
  std::span<const T> output(std::size_t index) const {
    const auto bytes = output_bytes(index, dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

 private:
  friend class Model;
  class Impl;

  explicit Request(std::unique_ptr<Impl> impl);
  std::span<const std::byte> output_bytes(std::size_t index, DType expected) const;

  std::unique_ptr<Impl> impl_;
};

}  // namespace isobit
