#pragma once

#include <new>

#include "import/model_file.h"
#include "isobit/error.h"
#include "isobit/model.h"
#include "runtime/program.h"

namespace isobit {

class Model::Impl {
 public:
  Impl(const SharedBytes& bytes, const Options& options);

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Summary summary;
  Placement placement;
  std::map<std::string, SharedBytes, std::less<>> metadata;
  std::shared_ptr<const Program> program;
};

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
