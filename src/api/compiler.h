#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>

#include "graph/fingerprint.h"
#include "import/model_file.h"
#include "isobit/report.h"
#include "runtime/program.h"

namespace isobit {

/// What a model is built for.
struct Specialization {
  /// Of the inputs.
  std::vector<Shape> shapes;
  /// If more than 1, the graph is built for `shapes` and then made to run this many at once. That
  /// applies to the states, and to the inputs whose first dimension is 1.
  Index batch = 1;
  /// Whether every layer's output is also one of the program's, after the stage's own.
  bool exposes_layers = false;

  Fingerprint key() const { return Fingerprint::of(*this); }
};

/// A model is one stage, unless a shape in it depends on data. Then a stage ends where that data
/// is known, and the next is built, and cached, for its value.
struct ModelStage {
  Program program;
  /// The program's ports, as values of the whole model. Its inputs and states are the first values.
  /// The outputs of the last stage are the model's, and then the states' next values.
  ValueIds inputs;
  ValueIds outputs;
  /// If not, the first output is the one that decides the next stage.
  bool is_last = true;
  /// What later stages may read, from this stage or earlier ones.
  ValueIds kept;

  /// Describes the program's further outputs, if layers are exposed.
  std::vector<LayerOutput> layers;

  Index multiply_adds = 0;
  Index constant_bytes = 0;
  Placement placement;
};

TensorInfo describe_tensor(std::string name, const Type& type);

using StagePointer = std::shared_ptr<const ModelStage>;

/// The stages that a run has passed, each with its first output.
struct Path {
  explicit Path(const Fingerprint& start) : key(start) {}

  void extend(StagePointer stage, SharedBytes answer) {
    key = Fingerprint::of(key, Fingerprint::of_bytes(answer.span()));
    steps.emplace_back(std::move(stage), std::move(answer));
  }

  /// Names the next stage.
  Fingerprint key;
  std::vector<std::pair<StagePointer, SharedBytes>> steps;
};

/// Builds a model's stages on demand, and keeps those last used. Any thread may use it.
class Compiler {
 public:
  /// Runs a stage that is not the last, and returns its first output.
  using StageRunner = std::function<SharedBytes(const StagePointer&)>;

  static constexpr std::size_t kCachedStages = 64;

  Compiler(SharedBytes bytes, const ImportSettings& settings, std::shared_ptr<const Device> device);

  const Declarations& declarations() const { return file_->declarations(); }
  const Device& device() const { return *device_; }
  std::size_t compiled_stages() const { return compiled_stages_; }

  /// Null if it is not cached.
  StagePointer find(const Fingerprint& key) const;

  /// Builds the rest of the model from the end of `path`, running each stage but the last as it
  /// comes and adding it to the path. Returns the last.
  StagePointer build(const Specialization& wanted, Path& path, const StageRunner& run) const;

 private:
  class Trace;

  void remember(const Fingerprint& key, const StagePointer& stage) const;

  SharedBytes bytes_;
  std::unique_ptr<const ModelFile> file_;
  std::shared_ptr<const Device> device_;

  mutable std::mutex mutex_;
  /// The last used comes first.
  mutable std::list<std::pair<Fingerprint, StagePointer>> cache_;
  mutable std::atomic<std::size_t> compiled_stages_ = 0;
};

}  // namespace isobit
