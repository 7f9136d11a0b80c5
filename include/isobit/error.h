#pragma once

#include <stdexcept>
#include <string>

#include "isobit/export.h"

namespace isobit {

enum class ErrorCode {
  InvalidArgument,  ///< The call is wrong: an unknown name, or a tensor of the wrong type or shape.
  Io,               ///< A file cannot be read or written.
  InvalidModel,     ///< The model is damaged, or is no model at all.
  Unsupported,      ///< The model is valid, but uses something that Isobit or the device lacks.
  LimitExceeded,    ///< The model or an input is past a stated limit.
  OutOfMemory,
  Cancelled,         ///< `Request::cancel` stopped the run.
  DeadlineExceeded,  ///< The run took longer than it was given.
};

/// The one exception that the library throws. Its message names the file, node or input, and the
/// rule that was broken.
class ISOBIT_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace isobit
