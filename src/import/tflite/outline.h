#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "graph/graph.h"
#include "import/tflite/reader.h"

namespace isobit::tflite {

class OpContext;

/// Adds the nodes for one operator, and writes its outputs.
using Converter = std::function<void(const OpContext&)>;

struct Step {
  const wire::Operator* op = nullptr;
  const Converter* converter = nullptr;
  Source source;
};

struct Subgraph {
  const wire::Tensor& tensor(Index index) const { return *at(stored->tensors(), index, "tensor"); }
  std::string name(Index index) const { return tensor_name(*stored, index); }
  Type declared_type(Index index) const;

  const wire::SubGraph* stored = nullptr;
  std::vector<Step> steps;
  /// For each tensor, the last step that reads it. For an output, the number of steps.
  Indices last_use;
  /// By tensor.
  std::map<Index, SharedBytes> decompressed;
  /// The variable that a tensor is, or is the handle of.
  std::map<Index, Index> variables;
  /// The variables that it, or what it calls, may change.
  std::set<Index> assigned;
  /// Whether it assigns through a handle that it was passed, which may be any variable's.
  bool assigns_any = false;
};

/// A variable tensor, as recurrent ops have, or a resource variable.
struct Variable {
  std::string name;
  /// As a tensor that holds its value declares it.
  std::optional<Type> type;
};

/// What can be worked out once about the subgraphs that an entry point reaches.
class Outline {
 public:
  /// Throws if they hold ops that we lack, listing them all.
  Outline(const Reader& reader, Index entry);

  const Reader& reader() const { return reader_; }
  const Subgraph& subgraph(Index index) const { return subgraphs_.at(index); }
  const std::vector<Variable>& variables() const { return variables_; }
  /// The variables that calling any of the subgraphs may change, in order.
  Indices assigned_by(const Indices& subgraphs) const;
  /// The subgraphs of the CALL_ONCE ops.
  const Indices& initializers() const { return initializers_; }
  const std::map<std::string, std::size_t>& op_counts() const { return op_counts_; }

 private:
  const Subgraph& visit(Index index, int depth);
  void add_step(Subgraph& subgraph, const wire::Operator& op, int depth);
  void note_variables(Subgraph& subgraph, const Step& step);

  const Reader& reader_;
  std::map<Index, Subgraph> subgraphs_;
  std::vector<Variable> variables_;
  std::map<std::pair<std::string, std::string>, Index> resources_;
  Indices initializers_;
  std::map<std::string, std::size_t> op_counts_;
};

/// An operator without options has the defaults.
template <class Options>
const Options& options_of(const wire::Operator& op) {
  const Options* present = nullptr;
  if constexpr (wire::BuiltinOptionsTraits<Options>::enum_value != wire::BuiltinOptions::NONE) {
    present = op.builtin_options_as<Options>();
  } else {
    present = op.builtin_options_2_as<Options>();
  }
  // A table with no fields, preceded by its vtable.
  static constexpr std::array<std::int32_t, 2> kEmpty = {0x00040004, 4};
  return present != nullptr ? *present : *reinterpret_cast<const Options*>(&kEmpty[1]);
}

/// The subgraphs that a step runs, in the order of its options.
Indices callees(const Step& step);

}  // namespace isobit::tflite
