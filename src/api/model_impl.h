#pragma once

#include <new>

#include "api/compiler.h"
#include "isobit/error.h"
#include "isobit/model.h"

namespace isobit {

class Model::Impl {
 public:
  Impl(SharedBytes bytes, const ImportSettings& settings, const Options& options);

  Compiler compiler;
  /// What the options and the file's usual shapes ask for. It may leave dimensions open.
  Specialization loaded;
  /// The whole model for `loaded`. Null if that leaves a dimension open, or a shape depends on
  /// data.
  StagePointer loaded_stage;

  /// Whether the inputs can have no other shapes than those loaded.
  bool has_fixed_inputs = true;

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Summary summary;
  Placement placement;
  std::map<std::string, SharedBytes, std::less<>> metadata;
  std::vector<SharedBytes> initial_states;

 private:
  void compile_loaded(const Options& options);
  void describe();
};

/// Whether `shape` has the rank of `pattern`, and its dimensions wherever those are not open.
bool matches(std::span<const Index> shape, const Shape& pattern);

template <class... Args>
void require_argument(bool holds, Pattern<Args...> pattern, const Args&... arguments) {
  if (!holds) fail<Args...>(ErrorCode::InvalidArgument, pattern, arguments...);
}

/// "'a', 'b'"
template <class Ports>
std::string list_names(const Ports& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const auto& port : ports) names.push_back(text("'{}'", port.name));
  return join(names, ", ");
}

/// Runs the body of a public call, so that it throws nothing but `Error`.
template <class Body>
decltype(auto) public_call(const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::OutOfMemory, "out of memory");
  }
}

}  // namespace isobit
