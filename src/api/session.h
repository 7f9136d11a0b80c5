#pragma once

#include <list>

#include "api/model_impl.h"
#include "runtime/executor.h"

namespace isobit {

/// What a request does behind its checks: it finds the stages for its inputs, runs them, and
/// carries the state from run to run.
class Session {
 public:
  /// Where a run appends what it observes. Null for nothing.
  struct Reports {
    std::vector<LayerProfile>* profile = nullptr;
    std::vector<LayerOutput>* layers = nullptr;
  };

  explicit Session(std::shared_ptr<const Model::Impl> model);

  const Model::Impl& model() const { return *model_; }
  Interrupt& interrupt() { return interrupt_; }

  void bind_input(std::size_t index, const std::byte* memory, std::span<const Index> shape);
  /// Without `memory`, the output goes to the session's own.
  void bind_output(std::size_t index, std::optional<std::span<std::byte>> memory);

  /// Whether the next run is the model's `loaded_stage`.
  bool runs_loaded_stage() const { return model_->loaded_stage && inputs_unlike_loaded_ == 0; }

  void run(const Reports& reports);
  void reset_state() { state_is_fresh_ = true; }

  /// Nothing before the first run, or after one that failed.
  std::optional<ConstTensorView> output(std::size_t index) const;

 private:
  struct Input {
    std::optional<const std::byte*> memory;
    Shape shape;
    bool is_like_loaded = true;
  };

  struct Output {
    std::optional<std::span<std::byte>> bound;
    Buffer owned;
    std::span<std::byte> written;
  };

  struct State {
    Buffer current;
    Buffer next;
  };

  /// A stage, laid out in `activations_`.
  struct Instance {
    StagePointer stage;
    Executor executor;
  };

  void prepare_states();
  /// Makes it the first of `instances_`, and binds its inputs.
  Executor& instantiate(const StagePointer& stage);
  StagePointer run_to_last_stage(const Reports& reports);
  SharedBytes run_early_stage(const StagePointer& stage, const Reports& reports);
  /// Runs the first of `instances_`.
  void execute(const Reports& reports);

  std::shared_ptr<const Model::Impl> model_;
  Interrupt interrupt_;
  std::vector<Input> inputs_;
  std::size_t inputs_unlike_loaded_ = 0;
  std::vector<Output> outputs_;
  std::vector<State> states_;
  bool state_is_fresh_ = true;
  bool has_outputs_ = false;

  /// The whole model for the inputs' shapes, once that is known to be one stage.
  StagePointer whole_;
  /// All stages share it, as they run one at a time.
  Buffer activations_;
  /// The last used comes first.
  std::list<Instance> instances_;
  /// What the earlier stages of this run have left.
  std::map<ValueId, SharedBytes> values_;
};

}  // namespace isobit
