#include "array_request.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "ctrl_c.h"
#include "isobit/error.h"

namespace isobit::python {
namespace {

/// Throws an error whose message is `pattern`, filled in by Python's `str.format`.
template <class... Args>
[[noreturn]] void refuse(const char* pattern, const Args&... args) {
  throw Error(ErrorCode::InvalidArgument, nb::str(pattern).format(args...).c_str());
}

bool is_mapping(nb::handle object) {
  return PyType_HasFeature(Py_TYPE(object.ptr()), Py_TPFLAGS_MAPPING) != 0;
}

nb::list names_of(const std::vector<TensorInfo>& tensors) {
  nb::list names;
  for (const TensorInfo& tensor : tensors) names.append(tensor.name.c_str());
  return names;
}

std::chrono::steady_clock::time_point deadline_after(double seconds) {
  if (!(seconds >= 0)) refuse("a timeout cannot be {} seconds", seconds);
  constexpr double kWithinTheClock = 1e9;
  const std::chrono::duration<double> wait(std::min(seconds, kWithinTheClock));
  return std::chrono::steady_clock::now() + std::chrono::ceil<std::chrono::nanoseconds>(wait);
}

bool has_open_ended_loop(const Summary& summary) {
  return summary.ops.contains("WHILE") || summary.ops.contains("Loop");
}

}  // namespace

/// Has sole use of the request, and lets go of its inputs at the end.
class ArrayRequest::Call {
 public:
  explicit Call(ArrayRequest& request) : request_(request) {
    request.require_idle();
    request.is_busy_ = true;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  ~Call() {
    request_.inputs_.clear();
    request_.is_busy_ = false;
  }

 private:
  ArrayRequest& request_;
};

ArrayRequest::ArrayRequest(const Model& model)
    : model_(model),
      request_(model.request()),
      may_never_end_(has_open_ended_loop(model.summary())) {}

template <class Work>
auto ArrayRequest::without_gil(const Work& work) {
  while (true) {
    try {
      std::optional<CancelOnCtrlC> ctrl_c;
      if (may_never_end_) ctrl_c.emplace(request_);
      const nb::gil_scoped_release released;
      return work();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Cancelled) throw;
      if (std::exchange(is_cancelled_by_caller_, false)) throw;
    }
    // If the program's handler does not raise, the run starts over: it has left the state alone.
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

nb::list ArrayRequest::run(nb::handle inputs, std::optional<double> timeout) {
  const Call call(*this);
  const auto deadline = timeout ? std::optional(deadline_after(*timeout)) : std::nullopt;
  bind_inputs(inputs);
  nb::list outputs = bind_new_outputs();
  without_gil([&] { deadline ? request_.run(*deadline) : request_.run(); });
  for (std::size_t index = outputs.size(); index < model_.outputs().size(); ++index) {
    const auto [dtype, bytes, shape] = request_.output(index);
    outputs.append(
        Array::copy_of(dtype, shape.value_or(model_.outputs()[index].shape), bytes).object());
  }
  return outputs;
}

std::vector<LayerProfile> ArrayRequest::profile(nb::handle inputs) {
  const Call call(*this);
  bind_inputs(inputs);
  // The request may still point at the outputs of an earlier call.
  const nb::list outputs = bind_new_outputs();
  return without_gil([&] { return request_.profile(); });
}

std::vector<LayerOutput> ArrayRequest::dump(nb::handle inputs) {
  const Call call(*this);
  bind_inputs(inputs);
  const nb::list outputs = bind_new_outputs();
  return without_gil([&] { return request_.dump(); });
}

void ArrayRequest::reset() {
  require_idle();
  request_.reset();
}

void ArrayRequest::cancel() {
  is_cancelled_by_caller_ = true;
  request_.cancel();
}

void ArrayRequest::require_idle() const {
  if (is_busy_) refuse("the request is running; give each thread its own from model.request()");
}

void ArrayRequest::bind_inputs(nb::handle inputs) {
  if (nb::isinstance<nb::list>(inputs) || nb::isinstance<nb::tuple>(inputs)) {
    bind_in_order(nb::tuple(inputs));
  } else if (is_mapping(inputs)) {
    bind_by_name(inputs);
  } else if (model_.inputs().size() == 1) {
    bind_next(inputs);
  } else {
    bind_in_order(nb::make_tuple(inputs));
  }
}

void ArrayRequest::bind_in_order(const nb::tuple& arrays) {
  if (arrays.size() != model_.inputs().size()) {
    refuse("the model takes one array for each of its inputs {}, but got {}",
           names_of(model_.inputs()), arrays.size());
  }
  for (const nb::handle array : arrays) bind_next(array);
}

void ArrayRequest::bind_by_name(nb::handle mapping) {
  const nb::list names = names_of(model_.inputs());
  for (const nb::handle key : mapping) {
    if (PySequence_Contains(names.ptr(), key.ptr()) != 1) {
      refuse("the model has no input {!r}; its inputs are {}", key, names);
    }
  }
  for (const nb::handle name : names) {
    if (PySequence_Contains(mapping.ptr(), name.ptr()) != 1) refuse("input {!r} is missing", name);
    bind_next(nb::object(mapping[name]));
  }
}

void ArrayRequest::bind_next(nb::handle object) {
  const std::size_t index = inputs_.size();
  const TensorInfo& input = model_.inputs()[index];
  const Array given = Array::from(object);
  if (!given.holds(input.dtype)) {
    refuse("input {!r} takes {}, not {}; convert real values with model.inputs[{}].quantize()",
           input.name.c_str(), numpy_dtype(input.dtype), given.dtype_name().c_str(), index);
  }
  const Array& array = inputs_.emplace_back(given.dense(input.dtype));
  request_.bind_input(index, {input.dtype, array.bytes(), array.shape()});
}

nb::list ArrayRequest::bind_new_outputs() {
  nb::list arrays;
  std::size_t index = 0;
  for (const TensorInfo& output : model_.outputs()) {
    if (!request_.gives_listed_shapes()) {
      request_.unbind_output(index++);
      continue;
    }
    const Array array = Array::allocate(output.dtype, output.shape);
    request_.bind_output(index++, {output.dtype, array.bytes()});
    arrays.append(array.object());
  }
  return arrays;
}

}  // namespace isobit::python
