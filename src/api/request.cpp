#include <algorithm>
#include <cstdint>

#include "api/session.h"

namespace isobit {
namespace {

const TensorInfo& port_at(const std::vector<TensorInfo>& ports, std::size_t index,
                          std::string_view role) {
  require_argument(index < ports.size(), "there is no {} {}; the model has {}", role, index,
                   ports.size());
  return ports[index];
}

std::optional<std::size_t> find_port(const std::vector<TensorInfo>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &TensorInfo::name);
  return found != ports.end() ? std::optional<std::size_t>(found - ports.begin()) : std::nullopt;
}

/// Checks memory that is to hold `shape`.
template <class Byte>
void check_memory(const TensorInfo& port, const BasicTensorView<Byte>& memory,
                  std::optional<std::span<const Index>> shape, std::string_view role) {
  const std::string_view hint =
      port.scale != 0 && role == "input" ? "; convert real values with the input's quantize()" : "";
  require_argument(memory.dtype == port.dtype, "{} '{}' must be {}, but is {}{}", role, port.name,
                   port.dtype, memory.dtype, hint);
  const std::size_t size = size_of(port.dtype);
  if (shape) {
    const std::size_t bytes = product(*shape) * size;
    require_argument(memory.bytes.size() == bytes, "{} '{}' of shape {} needs {} bytes, but has {}",
                     role, port.name, *shape, bytes, memory.bytes.size());
  }
  require_argument((reinterpret_cast<std::uintptr_t>(memory.bytes.data()) & (size - 1)) == 0,
                   "{} '{}' is not aligned to {} bytes", role, port.name, size);
}

/// The shape that an input takes on with this memory.
std::span<const Index> input_shape(const TensorInfo& port, const ConstTensorView& memory) {
  if (!memory.shape) {
    require_argument(port.has_shape(), "input '{}' has the open shape {}, so its memory needs one",
                     port.name, port.shape);
    return port.shape;
  }
  if (port.has_shape() && std::ranges::equal(*memory.shape, port.shape)) return port.shape;
  if (port.declared_shape) {
    const bool is_open = std::ranges::count(*port.declared_shape, kOpen) > 0;
    require_argument(is_open && matches(*memory.shape, *port.declared_shape),
                     "input '{}' must have shape {}, but has {}{}", port.name,
                     is_open ? *port.declared_shape : port.shape, *memory.shape,
                     is_open ? " (-1 is any size)" : "");
  }
  in_context([&] { return text("input '{}'", port.name); }, [&] { check_shape(*memory.shape); });
  return *memory.shape;
}

}  // namespace

class Request::Impl : public Session {
 public:
  using Session::Session;
};

Request Model::request() const {
  return public_call([&] { return Request(std::make_unique<Request::Impl>(impl_)); });
}

Request::Request(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Request::Request(Request&&) noexcept = default;
Request& Request::operator=(Request&&) noexcept = default;
Request::~Request() = default;

void Request::bind(std::string_view name, const ConstTensorView& input) {
  const Model::Impl& model = impl_->model();
  if (const auto index = find_port(model.inputs, name)) return bind_input(*index, input);
  require_argument(!find_port(model.outputs, name), "output '{}' needs writable memory", name);
  fail(ErrorCode::InvalidArgument, "nothing is named '{}'; the inputs are {} and the outputs {}",
       name, list_names(model.inputs), list_names(model.outputs));
}

void Request::bind(std::string_view name, const TensorView& input_or_output) {
  const auto& [dtype, bytes, shape] = input_or_output;
  const auto output = find_port(impl_->model().outputs, name);
  if (output && !find_port(impl_->model().inputs, name)) {
    bind_output(*output, input_or_output);
  } else {
    bind(name, ConstTensorView{dtype, bytes, shape});
  }
}

void Request::bind_input(std::size_t index, const ConstTensorView& memory) {
  public_call([&] {
    const TensorInfo& port = port_at(impl_->model().inputs, index, "input");
    const std::span<const Index> shape =
        memory.dtype == port.dtype ? input_shape(port, memory) : port.shape;
    check_memory(port, memory, shape, "input");
    impl_->bind_input(index, memory.bytes.data(), shape);
  });
}

void Request::bind_output(std::size_t index, const TensorView& memory) {
  const Model::Impl& model = impl_->model();
  const TensorInfo& port = port_at(model.outputs, index, "output");
  // If an input may still change its shape, only the run can tell what size is right.
  const bool is_settled = model.loaded_stage && model.has_fixed_inputs;
  check_memory(port, memory, is_settled ? port.shape : memory.shape, "output");
  if (is_settled && memory.shape) {
    require_argument(std::ranges::equal(*memory.shape, port.shape),
                     "output '{}' must have shape {}, but has {}", port.name, port.shape,
                     *memory.shape);
  }
  impl_->bind_output(index, memory.bytes);
}

void Request::unbind_output(std::size_t index) {
  port_at(impl_->model().outputs, index, "output");
  impl_->bind_output(index, std::nullopt);
}

bool Request::gives_listed_shapes() const { return impl_->runs_loaded_stage(); }

void Request::run() {
  impl_->interrupt().deadline.reset();
  public_call([&] { impl_->run({}); });
}

void Request::run(std::chrono::steady_clock::time_point deadline) {
  impl_->interrupt().deadline = deadline;
  public_call([&] { impl_->run({}); });
}

void Request::cancel() noexcept { impl_->interrupt().is_cancelled = true; }

void Request::reset() noexcept { impl_->reset_state(); }

std::vector<LayerProfile> Request::profile() {
  impl_->interrupt().deadline.reset();
  return public_call([&] {
    std::vector<LayerProfile> lines;
    impl_->run({.profile = &lines});
    return lines;
  });
}

std::vector<LayerOutput> Request::dump() {
  impl_->interrupt().deadline.reset();
  return public_call([&] {
    std::vector<LayerOutput> layers;
    impl_->run({.layers = &layers});
    return layers;
  });
}

ConstTensorView Request::output(std::size_t index) const {
  const TensorInfo& port = port_at(impl_->model().outputs, index, "output");
  const std::optional<ConstTensorView> view = impl_->output(index);
  if (!view)
    fail(ErrorCode::InvalidArgument, "output '{}' is read before a run has succeeded", port.name);
  return *view;
}

std::span<const std::byte> Request::output_bytes(std::size_t index, DType expected) const {
  const ConstTensorView view = output(index);
  require_argument(view.dtype == expected, "output '{}' is {}, not {}",
                   impl_->model().outputs[index].name, view.dtype, expected);
  return view.bytes;
}

}  // namespace isobit
