#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "graph/builder.h"

namespace isobit {

/// In a declared shape, a dimension that the file leaves open.
inline constexpr Index kOpen = -1;

/// An input or output as the file declares it.
struct DeclaredPort {
  std::string name;
  Element element;
  /// May hold `kOpen`. Absent if not even the rank is declared.
  std::optional<Shape> shape;
  /// For an input with open dimensions, the sizes that the file suggests, if it does.
  std::optional<Shape> usual_shape;
};

/// A tensor that keeps its value from one run of a request to the next.
struct DeclaredState {
  std::string name;
  Type type;
  SharedBytes initial;
};

/// What a file says of itself, before any graph is built.
struct Declarations {
  std::string format;
  /// How the format rounds when it quantises.
  Ties ties = Ties::ToEven;
  std::vector<DeclaredPort> inputs;
  std::vector<DeclaredPort> outputs;
  std::vector<DeclaredState> states;
  /// Node counts by the file's op names, nested graphs included.
  std::map<std::string, std::size_t> ops;
  std::map<std::string, SharedBytes, std::less<>> metadata;
  /// The names of the file's entry points, if it has named ones.
  std::vector<std::string> signatures;
};

/// A model's file, checked and ready to be built for any input shapes.
class ModelFile {
 public:
  virtual ~ModelFile() = default;

  virtual const Declarations& declarations() const = 0;

  /// Adds the model's nodes. Takes a value for each input and then each state, and returns one for
  /// each output and then each state's next value.
  ///
  /// It is called again for each new shape, from any thread, and given the same types and the same
  /// answers from the builder it must make the same calls. Large constants should be parts of the
  /// file's bytes, or ops on those, so that they are neither copied nor packed again.
  virtual ValueIds build(Builder& builder, const ValueIds& inputs) const = 0;
};

struct ImportSettings {
  /// Where the file lies, for data that it keeps beside itself. Absent for a model from memory.
  std::optional<std::filesystem::path> path;
  /// The entry point to use. Empty for the file's main one.
  std::string signature;
};

/// Tells the format from the content. Throws if it is none of ours, if the file is damaged, or if
/// it has ops that we lack, listing them all.
std::unique_ptr<const ModelFile> open_model_file(const SharedBytes& bytes,
                                                 const ImportSettings& settings);

}  // namespace isobit
