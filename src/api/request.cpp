#include <algorithm>
#include <cstdint>

#include "api/model_impl.h"
#include "graph/text.h"
#include "runtime/executor.h"

namespace isobit {
namespace {

template <class... Args>
void require_argument(bool holds, Pattern<Args...> pattern, const Args&... arguments) {
  if (!holds) fail<Args...>(ErrorCode::InvalidArgument, pattern, arguments...);
}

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

std::string list_names(const std::vector<TensorInfo>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const TensorInfo& port : ports) names.push_back(text("'{}'", port.name));
  return join(names, ", ");
}

template <class Byte>
void check_binding(const TensorInfo& port, const BasicTensorView<Byte>& memory,
                   std::string_view role) {
  const std::string_view hint =
      port.scale != 0 && role == "input" ? "; convert real values with the input's quantize()" : "";
  require_argument(memory.dtype == port.dtype, "{} '{}' must be {}, but is {}{}", role, port.name,
                   port.dtype, memory.dtype, hint);
  if (memory.shape) {
    require_argument(std::ranges::equal(*memory.shape, port.shape),
                     "{} '{}' must have shape {}, but has {}", role, port.name, port.shape,
                     *memory.shape);
  }
  const std::size_t size = size_of(port.dtype);
  require_argument(memory.bytes.size() == port.bytes(),
                   "{} '{}' of shape {} needs {} bytes, but has {}", role, port.name, port.shape,
                   port.bytes(), memory.bytes.size());
  require_argument((reinterpret_cast<std::uintptr_t>(memory.bytes.data()) & (size - 1)) == 0,
                   "{} '{}' is not aligned to {} bytes", role, port.name, size);
}

}  // namespace

class Request::Impl {
 public:
  explicit Impl(std::shared_ptr<const Model::Impl> loaded)
      : model(std::move(loaded)),
        executor(model->program),
        is_bound_(model->inputs.size()),
        outputs_(model->outputs.size()) {}

  void bind_input(std::size_t index, const ConstTensorView& memory) {
    check_binding(port_at(model->inputs, index, "input"), memory, "input");
    executor.bind_input(index, memory.bytes.data());
    is_bound_[index] = true;
  }

  void bind_output(std::size_t index, const TensorView& memory) {
    check_binding(port_at(model->outputs, index, "output"), memory, "output");
    executor.bind_output(index, memory.bytes.data());
    outputs_[index].bytes = memory.bytes;
  }

  /// Checks the inputs, and gives each output that has no memory some of its own.
  void prepare() {
    for (std::size_t i = 0; i < is_bound_.size(); ++i) {
      require_argument(is_bound_[i], "input '{}' is not bound", model->inputs[i].name);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i].bytes) continue;
      const Buffer& owned = outputs_[i].owned = Buffer(model->outputs[i].bytes());
      bind_output(i, {model->outputs[i].dtype, {owned.data(), owned.size()}});
    }
    has_run_ = true;
  }

  ConstTensorView output(std::size_t index) const {
    const TensorInfo& port = port_at(model->outputs, index, "output");
    require_argument(has_run_, "output '{}' is read before the first run", port.name);
    return {port.dtype, outputs_[index].bytes.value_or(std::span<std::byte>()), port.shape};
  }

  std::shared_ptr<const Model::Impl> model;
  Executor executor;

 private:
  struct Output {
    std::optional<std::span<std::byte>> bytes;
    Buffer owned;
  };

  std::vector<bool> is_bound_;
  std::vector<Output> outputs_;
  bool has_run_ = false;
};

Request Model::request() const {
  return public_call([&] { return Request(std::make_unique<Request::Impl>(impl_)); });
}

Request::Request(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Request::Request(Request&&) noexcept = default;
Request& Request::operator=(Request&&) noexcept = default;
Request::~Request() = default;

void Request::bind(std::string_view name, const ConstTensorView& input) {
  const Model::Impl& model = *impl_->model;
  if (const auto index = find_port(model.inputs, name)) return bind_input(*index, input);
  require_argument(!find_port(model.outputs, name), "output '{}' needs writable memory", name);
  fail(ErrorCode::InvalidArgument, "nothing is named '{}'; the inputs are {} and the outputs {}",
       name, list_names(model.inputs), list_names(model.outputs));
}

void Request::bind(std::string_view name, const TensorView& input_or_output) {
  const auto& [dtype, bytes, shape] = input_or_output;
  const auto output = find_port(impl_->model->outputs, name);
  if (output && !find_port(impl_->model->inputs, name)) {
    bind_output(*output, input_or_output);
  } else {
    bind(name, ConstTensorView{dtype, bytes, shape});
  }
}

void Request::bind_input(std::size_t index, const ConstTensorView& memory) {
  impl_->bind_input(index, memory);
}

void Request::bind_output(std::size_t index, const TensorView& memory) {
  impl_->bind_output(index, memory);
}

void Request::run() {
  public_call([&] {
    impl_->prepare();
    impl_->executor.run();
  });
}

std::vector<LayerProfile> Request::profile() {
  return public_call([&] {
    impl_->prepare();
    return impl_->executor.profile();
  });
}

ConstTensorView Request::output(std::size_t index) const { return impl_->output(index); }

std::span<const std::byte> Request::output_bytes(std::size_t index, DType expected) const {
  const ConstTensorView view = output(index);
  require_argument(view.dtype == expected, "output '{}' is {}, not {}",
                   impl_->model->outputs[index].name, view.dtype, expected);
  return view.bytes;
}

}  // namespace isobit
