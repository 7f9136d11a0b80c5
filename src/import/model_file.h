#pragma once

#include <map>
#include <memory>
#include <string>

#include "graph/graph.h"

namespace isobit {

/// A model's file, checked and ready to be turned into a graph.
class ModelFile {
 public:
  virtual ~ModelFile() = default;

  virtual std::string_view format() const = 0;
  /// How the format rounds when it quantises.
  virtual Ties ties() const = 0;
  virtual std::map<std::string, SharedBytes, std::less<>> metadata() const = 0;

  /// The graph's constants may refer to the file's bytes, and keep them alive.
  virtual Graph build_graph() const = 0;
};

/// Tells the format from the content, and throws if it is none of ours or the file is damaged.
std::unique_ptr<const ModelFile> open_model_file(const SharedBytes& bytes);

}  // namespace isobit
