#include <algorithm>

#include "api/devices.h"
#include "api/model_impl.h"

namespace isobit {
namespace {

/// Thrown through the front end when it needs a value that only a run can give.
struct NeedsRun {};

bool is_open(const Shape& shape) { return std::ranges::find(shape, kOpen) != shape.end(); }

/// The shape to compile an input for at load. An open first dimension is taken for a batch of 1.
Shape shape_at_load(const DeclaredPort& port, const Options& options) {
  if (const auto given = options.shapes.find(port.name); given != options.shapes.end()) {
    const Shape& shape = given->second;
    require_argument(!port.shape || port.shape->size() == shape.size(),
                     "input '{}' has shape {}, and cannot take {}", port.name,
                     port.shape.value_or(shape), shape);
    require_argument(std::ranges::all_of(shape, [](Index size) { return size >= 0; }),
                     "the shape {} for input '{}' has a negative dimension", shape, port.name);
    return shape;
  }
  Shape shape = port.usual_shape.value_or(port.shape.value_or(Shape{kOpen}));
  if (shape.size() > 1 && std::ranges::count(shape, kOpen) == 1 && shape[0] == kOpen) shape[0] = 1;
  return shape;
}

/// Whether the first dimension is open in the file, and not given as something other than 1.
bool takes_open_batch(const DeclaredPort& port, const Options& options) {
  if (!port.shape || port.shape->empty() || port.shape->front() != kOpen) return false;
  const auto given = options.shapes.find(port.name);
  return given == options.shapes.end() || given->second.front() == 1;
}

/// Whether an output has grown along an axis that the file fixes, as after a reshape to [1, -1].
bool has_merged_rows(const ModelStage& stage, const Declarations& declared) {
  // What the file says of its outputs holds only for the inputs that it declares.
  for (std::size_t i = 0; i < declared.inputs.size(); ++i) {
    const std::optional<Shape>& pattern = declared.inputs[i].shape;
    if (pattern && !matches(stage.program.inputs[i].shape, *pattern)) return false;
  }
  for (std::size_t i = 0; i < declared.outputs.size(); ++i) {
    const Shape& shape = stage.program.outputs[i].shape;
    Shape pattern = declared.outputs[i].shape.value_or(Shape());
    if (pattern.empty() || pattern.size() != shape.size()) continue;
    pattern[0] = kOpen;
    if (!matches(shape, pattern)) return true;
  }
  return false;
}

TensorInfo describe_port(const DeclaredPort& port, const Type& type, Ties ties) {
  TensorInfo info = describe_tensor(port.name, type);
  info.ties = ties;
  info.declared_shape = port.shape;
  return info;
}

}  // namespace

bool matches(std::span<const Index> shape, const Shape& pattern) {
  return std::ranges::equal(
      shape, pattern, [](Index size, Index wanted) { return size == wanted || wanted == kOpen; });
}

Model::Impl::Impl(SharedBytes bytes, const ImportSettings& settings, const Options& options)
    : compiler(std::move(bytes), settings, open_device(options)) {
  const Declarations& declared = compiler.declarations();
  for (const auto& [name, shape] : options.shapes) {
    require_argument(std::ranges::count(declared.inputs, name, &DeclaredPort::name) > 0,
                     "a shape is given for '{}', but the inputs are {}", name,
                     list_names(declared.inputs));
  }
  require_argument(options.batch >= 0 && options.batch <= kMaxElements, "a batch cannot be {}",
                   options.batch);
  for (const DeclaredPort& port : declared.inputs)
    loaded.shapes.push_back(shape_at_load(port, options));
  compile_loaded(options);
  describe();
}

void Model::Impl::compile_loaded(const Options& options) {
  const Index batch = options.batch;
  const auto compile = [&] {
    if (std::ranges::any_of(loaded.shapes, is_open)) return;
    try {
      Path path(loaded.key());
      loaded_stage = compiler.build(loaded, path,
                                    [](const StagePointer&) -> SharedBytes { throw NeedsRun(); });
    } catch (const NeedsRun&) {  // NOLINT(bugprone-empty-catch): the first run builds the rest.
    }
  };
  if (batch == 0) return compile();

  const std::vector<DeclaredPort>& ports = compiler.declarations().inputs;
  const auto leads_with = [&](Index size) {
    return std::ranges::any_of(
        loaded.shapes, [&](const Shape& shape) { return !shape.empty() && shape[0] == size; });
  };
  const auto has_open_batch = [&](const DeclaredPort& port) {
    return takes_open_batch(port, options);
  };
  const auto set_open_batches = [&](Index size) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      if (has_open_batch(ports[i])) loaded.shapes[i][0] = size;
    }
  };
  // An open batch is the file's own promise, but exporters often leave a constant 1 inside.
  if (std::ranges::any_of(ports, has_open_batch)) {
    set_open_batches(batch);
    try {
      compile();
      if (!loaded_stage || batch == 1 || !has_merged_rows(*loaded_stage, compiler.declarations()))
        return;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::InvalidModel || batch == 1) throw;
    }
    set_open_batches(1);
  }
  if (!leads_with(1) && leads_with(batch)) return compile();
  require_argument(leads_with(1),
                   "no input has a first dimension of 1 or an open one, to make a batch of {}",
                   batch);
  require_argument(
      std::ranges::none_of(loaded.shapes, is_open),
      "a model with a fixed batch of 1 needs all its shapes given to take a batch of {}", batch);
  loaded.batch = batch;
  compile();
}

void Model::Impl::describe() {
  const Declarations& declared = compiler.declarations();
  for (std::size_t i = 0; i < declared.inputs.size(); ++i) {
    const DeclaredPort& port = declared.inputs[i];
    inputs.push_back(describe_port(
        port, loaded_stage ? loaded_stage->program.inputs[i] : Type{port.element, loaded.shapes[i]},
        declared.ties));
    if (loaded.batch > 1) inputs.back().declared_shape = inputs.back().shape;
    has_fixed_inputs =
        has_fixed_inputs && !is_open(inputs.back().declared_shape.value_or(Shape{kOpen}));
  }
  for (std::size_t i = 0; i < declared.outputs.size(); ++i) {
    const DeclaredPort& port = declared.outputs[i];
    outputs.push_back(describe_port(port,
                                    loaded_stage
                                        ? loaded_stage->program.outputs[i]
                                        : Type{port.element, port.shape.value_or(Shape{kOpen})},
                                    declared.ties));
  }
  // Nothing that a run or a caller reads may depend on the file staying as it is.
  for (const auto& [name, entry] : declared.metadata)
    metadata.emplace(name, SharedBytes::copy_of(entry.span()));
  for (const DeclaredState& state : declared.states)
    initial_states.push_back(SharedBytes::copy_of(state.initial.span()));

  summary = {
      .format = declared.format, .ops = declared.ops, .threads = compiler.device().threads()};
  summary.signatures = declared.signatures;
  summary.has_state = !declared.states.empty();
  summary.is_compiled = loaded_stage != nullptr;
  placement.exact = false;
  if (loaded_stage) {
    summary.multiply_adds = loaded_stage->multiply_adds;
    summary.constant_bytes = loaded_stage->constant_bytes;
    summary.activation_bytes = loaded_stage->program.activation_bytes;
    placement = loaded_stage->placement;
  }
}

Model::Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

const std::vector<TensorInfo>& Model::inputs() const { return impl_->inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return impl_->outputs; }
const Summary& Model::summary() const { return impl_->summary; }
const Placement& Model::placement() const { return impl_->placement; }
std::size_t Model::compilations() const { return impl_->compiler.compiled_stages(); }

std::span<const std::byte> Model::metadata(std::string_view name) const {
  const auto entry = impl_->metadata.find(name);
  return entry != impl_->metadata.end() ? entry->second.span() : std::span<const std::byte>();
}

Model load(const std::filesystem::path& path, const Options& options) {
  const auto open = [&] {
    const ImportSettings settings{path, options.signature};
    return Model(std::make_shared<Model::Impl>(SharedBytes::map_file(path), settings, options));
  };
  return public_call([&] { return in_context([&] { return path.string(); }, open); });
}

Model load(std::span<const std::byte> bytes, const Options& options) {
  return public_call([&] {
    return Model(std::make_shared<Model::Impl>(SharedBytes::copy_of(bytes).pinned(),
                                               ImportSettings{.signature = options.signature},
                                               options));
  });
}

std::string_view version() { return ISOBIT_VERSION; }

}  // namespace isobit
