#include "runner.h"

#include <algorithm>
#include <string>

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

}  // namespace

/// Has sole use of one slot for the length of a call.
class Runner::Lease {
 public:
  explicit Lease(Runner& runner) : idle_(runner.idle_) {
    if (idle_.empty()) {
      // With room for every slot, the destructor cannot fail.
      idle_.reserve(++runner.slot_count_);
      slot_ = std::make_unique<Slot>(Slot{runner.model_.request(), {}});
    } else {
      slot_ = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  ~Lease() {
    slot_->inputs.clear();
    idle_.push_back(std::move(slot_));
  }

  Slot& slot() const { return *slot_; }
  Request& request() const { return slot_->request; }

 private:
  std::vector<std::unique_ptr<Slot>>& idle_;
  std::unique_ptr<Slot> slot_;
};

nb::list Runner::run(nb::handle inputs) {
  const Lease lease(*this);
  bind_inputs(lease.slot(), inputs);
  Request& request = lease.request();
  request.reset();
  nb::list outputs = bind_new_outputs(request);
  {
    const nb::gil_scoped_release released;
    request.run();
  }
  for (std::size_t index = outputs.size(); index < model_.outputs().size(); ++index) {
    const ConstTensorView output = request.output(index);
    const Array array =
        Array::allocate(output.dtype, Shape(output.shape->begin(), output.shape->end()));
    std::ranges::copy(output.bytes, array.bytes().begin());
    outputs.append(array.object());
  }
  return outputs;
}

std::vector<LayerProfile> Runner::profile(nb::handle inputs) {
  const Lease lease(*this);
  bind_inputs(lease.slot(), inputs);
  // The request may still point at the outputs of an earlier call.
  const nb::list outputs = bind_new_outputs(lease.request());
  const nb::gil_scoped_release released;
  return lease.request().profile();
}

void Runner::bind_inputs(Slot& slot, nb::handle inputs) const {
  if (nb::isinstance<nb::list>(inputs) || nb::isinstance<nb::tuple>(inputs)) {
    bind_in_order(slot, nb::tuple(inputs));
  } else if (is_mapping(inputs)) {
    bind_by_name(slot, inputs);
  } else if (model_.inputs().size() == 1) {
    bind_next(slot, inputs);
  } else {
    bind_in_order(slot, nb::make_tuple(inputs));
  }
}

void Runner::bind_in_order(Slot& slot, const nb::tuple& arrays) const {
  if (arrays.size() != model_.inputs().size()) {
    refuse("the model takes one array for each of its inputs {}, but got {}",
           names_of(model_.inputs()), arrays.size());
  }
  for (const nb::handle array : arrays) bind_next(slot, array);
}

void Runner::bind_by_name(Slot& slot, nb::handle mapping) const {
  const nb::list names = names_of(model_.inputs());
  for (const nb::handle key : mapping) {
    if (PySequence_Contains(names.ptr(), key.ptr()) != 1) {
      refuse("the model has no input {!r}; its inputs are {}", key, names);
    }
  }
  for (const nb::handle name : names) {
    if (PySequence_Contains(mapping.ptr(), name.ptr()) != 1) refuse("input {!r} is missing", name);
    bind_next(slot, nb::object(mapping[name]));
  }
}

void Runner::bind_next(Slot& slot, nb::handle object) const {
  const std::size_t index = slot.inputs.size();
  const TensorInfo& input = model_.inputs()[index];
  const Array given = Array::from(object);
  if (!given.holds(input.dtype)) {
    refuse("input {!r} takes {}, not {}; convert real values with model.inputs[{}].quantize()",
           input.name.c_str(), numpy_dtype(input.dtype), given.dtype_name().c_str(), index);
  }
  const Array& array = slot.inputs.emplace_back(given.dense(input.dtype));
  slot.request.bind_input(index, {input.dtype, array.bytes(), array.shape()});
}

nb::list Runner::bind_new_outputs(Request& request) const {
  nb::list arrays;
  std::size_t index = 0;
  for (const TensorInfo& output : model_.outputs()) {
    if (!request.gives_listed_shapes()) {
      request.unbind_output(index++);
      continue;
    }
    const Array array = Array::allocate(output.dtype, output.shape);
    request.bind_output(index++, {output.dtype, array.bytes()});
    arrays.append(array.object());
  }
  return arrays;
}

}  // namespace isobit::python
