#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "isobit/tensor.h"

namespace isobit {

/// What a model holds and what it costs to run.
struct Summary {
  std::string format;                        ///< Of the file, such as "tflite".
  std::map<std::string, std::size_t> ops;    ///< Node counts, by the file's own op names.
  std::int64_t multiply_adds = 0;            ///< Of convolutions and matrix products, in one run.
  std::size_t constant_bytes = 0;            ///< Weights and tables, before the device packs them.
  std::size_t activation_bytes = 0;          ///< Working memory of one request, scratch included.
  int threads = 1;                           ///< The most that one run uses.
  std::vector<std::string> signatures = {};  ///< The file's named entry points.
  bool has_state = false;                    ///< Whether a request carries values between runs.
  /// False if a shape is open or depends on data, so that compiling waits for a run. The costs
  /// above are then 0, and the placement is empty and not exact.
  bool is_compiled = true;
};

/// Which device runs each node, and whether the result is the same everywhere.
struct Placement {
  struct Node {
    std::string name;  ///< In the file. A node without a name goes by that of its first output.
    std::string op;    ///< The file's name for the op.
    /// Empty if the node costs nothing at run time, because it was folded away.
    std::string device;
  };

  std::vector<Node> nodes;
  /// Whether every device, instruction set and thread count gives the same bytes.
  bool exact = true;
  /// The first node that prevents it.
  std::string first_inexact_node;
};

/// The cost of one kernel in one run.
struct LayerProfile {
  std::vector<std::string> nodes;  ///< The nodes in the file that the kernel stands for.
  std::string op;                  ///< The file's names for their ops, joined by '+'.
  std::string kernel;              ///< What the device chose, such as "pointwise int8 6x64".
  std::string output;              ///< Type and shape, such as "uint8[1,56,56,24]".
  std::size_t task = 0;            ///< Layers that share a task run together, band by band.
  std::int64_t multiply_adds = 0;
  double seconds = 0;
};

/// What one layer computed in one run.
struct LayerOutput {
  std::vector<std::string> nodes;  ///< The nodes in the file that the layer stands for, in order.
  std::string op;                  ///< The file's names for their ops, joined by '+'.
  /// As Isobit holds it: images are channels-last, and 8-bit activations are int8.
  TensorInfo tensor;
  std::vector<std::byte> bytes;
};

struct DeviceInfo {
  std::string name;         ///< As `Options::device` takes it.
  std::string description;  ///< For the CPU, the instruction set in use and the default threads.
};

}  // namespace isobit
