#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "isobit/export.h"
#include "isobit/report.h"
#include "isobit/request.h"
#include "isobit/tensor.h"

namespace isobit {

struct Options {
  /// One of the names that `devices()` gives.
  std::string device = "cpu";
  /// The most threads that a run may use. 0 takes what the affinity mask and the cgroup allow.
  int threads = 0;
  /// Input shapes to compile for, by name. They may also change dimensions that the file fixes.
  std::map<std::string, Shape> shapes = {};
  /// The inputs' first dimension, even in a model that was exported for a batch of 1. 0 keeps it.
  std::int64_t batch = 0;
  /// The entry point to use, out of `Summary::signatures`. Empty for the main one.
  std::string signature = {};
};

/// A compiled model. It never changes, is cheap to copy, and may be shared between threads.
class ISOBIT_API Model {
 public:
  class Impl;
  explicit Model(std::shared_ptr<const Impl> impl);

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  const Summary& summary() const;
  const Placement& placement() const;

  /// An entry of the file's metadata table, such as "TFLITE_METADATA". Empty if there is none.
  std::span<const std::byte> metadata(std::string_view name) const;

  /// How many programs have been compiled so far. A new input shape costs one; those used last
  /// are cached.
  std::size_t compilations() const;

  Request request() const;

 private:
  std::shared_ptr<const Impl> impl_;
};

/// Reads, verifies and compiles a model. The format is told from the content, not the name. The
/// file is read again for a new input shape, which fails if it has been written to meanwhile.
ISOBIT_API Model load(const std::filesystem::path& path, const Options& options = {});

/// The same from memory, which is copied.
ISOBIT_API Model load(std::span<const std::byte> bytes, const Options& options = {});

/// The devices on this machine.
ISOBIT_API std::vector<DeviceInfo> devices();

/// The library's version, as "major.minor.patch".
ISOBIT_API std::string_view version();

}  // namespace isobit
