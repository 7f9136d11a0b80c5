#include "api/session.h"

#include <algorithm>

namespace isobit {
namespace {

/// Each keeps its stage alive, beyond those that the model caches.
constexpr std::size_t kMostInstances = 8;

std::string describe_inputs(const Model::Impl& model, const std::vector<Shape>& shapes) {
  std::vector<std::string> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    inputs.push_back(text("'{}' {}", model.inputs[inputs.size()].name, shape));
  }
  return text("with inputs {}", join(inputs, ", "));
}

}  // namespace

Session::Session(std::shared_ptr<const Model::Impl> model)
    : model_(std::move(model)),
      inputs_(model_->inputs.size()),
      outputs_(model_->outputs.size()),
      states_(model_->initial_states.size()) {}

void Session::bind_input(std::size_t index, const std::byte* memory, std::span<const Index> shape) {
  Input& input = inputs_[index];
  if (!input.memory || !std::ranges::equal(shape, input.shape)) {
    input.shape.assign(shape.begin(), shape.end());
    input.is_like_loaded = input.shape == model_->inputs[index].shape;
    inputs_unlike_loaded_ = std::ranges::count(inputs_, false, &Input::is_like_loaded);
    whole_ = nullptr;
  }
  input.memory = memory;
}

void Session::bind_output(std::size_t index, std::optional<std::span<std::byte>> memory) {
  outputs_[index].bound = memory;
}

void Session::prepare_states() {
  if (!state_is_fresh_) return;
  for (std::size_t i = 0; i < states_.size(); ++i) {
    const SharedBytes& initial = model_->initial_states[i];
    const std::size_t bytes = initial.size() * model_->loaded.batch;
    State& state = states_[i];
    if (state.next.data() == nullptr) state = {Buffer(bytes), Buffer(bytes)};
    for (std::size_t done = 0; done < bytes; done += initial.size()) {
      std::ranges::copy(initial.span(), state.current.data() + done);
    }
  }
  state_is_fresh_ = false;
}

Executor& Session::instantiate(const StagePointer& stage) {
  const auto found = std::ranges::find(instances_, stage, &Instance::stage);
  if (found == instances_.end()) {
    if (instances_.size() == kMostInstances) instances_.pop_back();
    if (const auto bytes = static_cast<std::size_t>(stage->program.activation_bytes);
        bytes > activations_.size()) {
      // Room to spare saves a series of growing shapes from starting afresh each time. Pages that
      // no run touches cost nothing.
      const bool is_first = instances_.empty();
      instances_.clear();
      activations_ = {};
      activations_ = Buffer(is_first ? bytes : 2 * bytes);
    }
    instances_.push_front({stage, Executor(stage->program, activations_.data())});
  } else if (found != instances_.begin()) {
    instances_.splice(instances_.begin(), instances_, found);
  }
  Executor& executor = instances_.front().executor;
  std::size_t port = 0;
  for (const Input& input : inputs_) executor.bind_input(port++, input.memory.value_or(nullptr));
  for (const State& state : states_) executor.bind_input(port++, state.current.data());
  for (; port < stage->inputs.size(); ++port) {
    executor.bind_input(port, values_.at(stage->inputs[port]).data());
  }
  return executor;
}

void Session::execute(const Reports& reports) {
  auto& [stage, executor] = instances_.front();
  for (std::size_t i = 0; i < stage->layers.size(); ++i) {
    LayerOutput& layer = reports.layers->emplace_back(stage->layers[i]);
    layer.bytes.resize(layer.tensor.bytes());
    executor.bind_output(stage->outputs.size() + i, layer.bytes.data());
  }
  interrupt_.check();
  std::vector<LayerProfile>* profile = reports.profile;
  if (profile == nullptr) return executor.run(interrupt_);
  const std::size_t first_task = profile->empty() ? 0 : profile->back().task + 1;
  for (LayerProfile& line : executor.profile(interrupt_)) {
    line.task += first_task;
    profile->push_back(std::move(line));
  }
}

SharedBytes Session::run_early_stage(const StagePointer& stage, const Reports& reports) {
  Executor& executor = instantiate(stage);
  std::vector<SharedBytes> results;
  while (results.size() < stage->outputs.size()) {
    Buffer buffer(stage->program.outputs[results.size()].bytes());
    executor.bind_output(results.size(), buffer.data());
    results.push_back(std::move(buffer).share());
  }
  execute(reports);
  for (std::size_t i = 0; i < results.size(); ++i) values_[stage->outputs[i]] = results[i];
  std::erase_if(values_, [&](const auto& entry) {
    return !std::ranges::binary_search(stage->kept, entry.first);
  });
  return results.front();
}

StagePointer Session::run_to_last_stage(const Reports& reports) {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    require_argument(inputs_[i].memory.has_value(), "input '{}' is not bound",
                     model_->inputs[i].name);
  }
  const bool exposes_layers = reports.layers != nullptr;
  if (runs_loaded_stage() && !exposes_layers) return whole_ = model_->loaded_stage;

  Specialization wanted = runs_loaded_stage() ? model_->loaded : Specialization();
  wanted.exposes_layers = exposes_layers;
  for (std::size_t i = wanted.shapes.size(); i < inputs_.size(); ++i)
    wanted.shapes.push_back(inputs_[i].shape);
  const auto run_stage = [&](const StagePointer& stage) { return run_early_stage(stage, reports); };
  Path path(wanted.key());
  StagePointer stage = model_->compiler.find(path.key);
  for (; stage && !stage->is_last; stage = model_->compiler.find(path.key)) {
    path.extend(stage, run_stage(stage));
  }
  if (!stage) {
    try {
      stage = model_->compiler.build(wanted, path, run_stage);
    } catch (const Error& error) {
      // The file passed its checks at load, so what breaks a rule now is most likely the input.
      const bool blames_input = error.code() == ErrorCode::InvalidModel;
      fail(blames_input ? ErrorCode::InvalidArgument : error.code(), "{}: {}",
           describe_inputs(*model_, wanted.shapes), error.what());
    }
  }
  if (path.steps.empty() && !exposes_layers) whole_ = stage;
  return stage;
}

void Session::run(const Reports& reports) {
  has_outputs_ = false;
  prepare_states();
  Executor& executor = whole_ && reports.layers == nullptr
                           ? instantiate(whole_)
                           : instantiate(run_to_last_stage(reports));
  const std::vector<Type>& types = executor.program().outputs;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    Output& output = outputs_[i];
    const auto bytes = static_cast<std::size_t>(types[i].bytes());
    if (!output.bound && output.owned.size() < bytes) output.owned = Buffer(bytes);
    output.written =
        output.bound.value_or(std::span(output.owned.data(), output.bound ? 0 : bytes));
    require_argument(output.written.size() == bytes,
                     "output '{}' is {} and needs {} bytes, but has {}", model_->outputs[i].name,
                     types[i], bytes, output.written.size());
    executor.bind_output(i, output.written.data());
  }
  for (std::size_t i = 0; i < states_.size(); ++i) {
    executor.bind_output(outputs_.size() + i, states_[i].next.data());
  }
  execute(reports);
  // A run that fails leaves the state as it was.
  for (State& state : states_) std::swap(state.current, state.next);
  values_.clear();
  has_outputs_ = true;
}

std::optional<ConstTensorView> Session::output(std::size_t index) const {
  if (!has_outputs_) return {};
  const Type& type = instances_.front().stage->program.outputs[index];
  return ConstTensorView{type.dtype(), outputs_[index].written, type.shape};
}

}  // namespace isobit
