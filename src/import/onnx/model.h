#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "import/model_file.h"
#include "import/onnx/wire.h"

// An ONNX file, parsed and indexed once. Names and weights are views of its bytes.

namespace isobit::onnx {

using wire::DataType;

inline constexpr Index kOldestOpset = 7;
inline constexpr Index kNewestOpset = 29;
/// Of graphs within graphs, and of functions that call functions.
inline constexpr int kDeepestNesting = 32;

/// A tensor's place in a frame. The main graph and each function have a frame, which the graphs
/// nested in them share.
using Slot = std::int32_t;
/// An optional input or output that is left out.
inline constexpr Slot kAbsent = -1;

struct FileTensor {
  std::string_view name;
  DataType type = DataType::Undefined;
  Shape shape;
  /// Little-endian, with 4-bit values two to a byte. Doubles have become floats.
  SharedBytes bytes;
};

struct FileGraph;

struct Attribute {
  std::string_view name;
  /// In a function's body, the attribute of the call that this one stands for.
  std::string_view reference;
  std::variant<std::monostate, Index, float, std::string_view, Indices, std::vector<float>,
               std::vector<std::string_view>, FileTensor, std::shared_ptr<FileGraph>>
      value;
};

/// A use or definition of a tensor.
struct Named {
  std::string_view name;
  Slot slot = kAbsent;
};

struct FileNode {
  /// Its own, or else that of its first output.
  std::string_view name;
  /// Prefixed by its domain, unless that is the standard one.
  std::string op;
  std::vector<Named> inputs;
  std::vector<Named> outputs;
  std::vector<Attribute> attributes;
};

struct FilePort : Named {
  /// False for a sequence, a map and the like.
  bool is_tensor = true;
  DataType type = DataType::Undefined;
  std::optional<Shape> shape;
};

struct FileGraph {
  std::vector<FilePort> inputs;
  std::vector<FilePort> outputs;
  std::vector<std::pair<Slot, FileTensor>> initializers;
  /// Each comes after those that it reads.
  std::vector<FileNode> nodes;

  /// A slot of this graph that is needed after the node `written`, up to the node `last_read`.
  struct Lifetime {
    Slot slot;
    Index written;
    Index last_read;
  };
  std::vector<Lifetime> lifetimes;
};

/// The main graph, or a function's body.
struct Function {
  FileGraph graph;
  Slot slots = 0;
  /// Of the standard domain, or 0.
  Index opset = 0;
  std::vector<Attribute> defaults;
};

struct FileModel {
  Function main;
  /// By the `op` of the nodes that call them.
  std::map<std::string, Function, std::less<>> functions;
  std::map<std::string, SharedBytes, std::less<>> metadata;
  /// The files of external data, by their real paths.
  std::map<std::filesystem::path, SharedBytes> data_files;
};

FileModel read_model(const SharedBytes& bytes, const ImportSettings& settings);

/// Gives each name its slot, sorts the nodes and finds the lifetimes.
void link(Function& function);

}  // namespace isobit::onnx
