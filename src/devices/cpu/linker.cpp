#include "devices/cpu/linker.h"

#include <algorithm>

namespace isobit::cpu {
namespace {

class Linker {
 public:
  Linker(const Lowering& lowering, const ValueIds& roots)
      : lowering_(lowering),
        graph_(lowering.graph),
        roots_(roots),
        writers_(roots.size(), -1),
        readers_(roots.size()) {
    const std::vector<int> uses = count_uses(graph_);
    // A reshape is one use of its input, and stands for the uses of its output.
    for (std::size_t value = 0; value < uses.size(); ++value) {
      readers_[roots[value]] += uses[value] - (roots[value] != static_cast<ValueId>(value) ? 1 : 0);
    }
  }

  std::vector<Link> link() && {
    for (const Node& node : graph_.nodes) {
      if (node.as<Reshape>() == nullptr && !absorb(node)) append(node);
    }
    for (const Port& output : graph_.outputs) escape(output.value);
    return std::move(links_);
  }

 private:
  Index last() const { return std::ssize(links_) - 1; }

  void escape(ValueId value) {
    if (const Index writer = writers_[roots_[value]]; writer >= 0)
      links_[writer].reach = kMaxElements;
  }

  void add_read(ValueId value) {
    const Index writer = writers_[roots_[value]];
    links_.back().distances.push_back(writer >= 0 ? last() - writer : 0);
    if (writer >= 0) links_[writer].reach = std::max(links_[writer].reach, last() - writer);
  }

  void append(const Node& node) {
    Link& link = links_.emplace_back(Link{lower(lowering_, node), &node, &node});
    if (!link.stage) {
      for (const ValueId input : node.inputs) escape(input);
      return;
    }
    const Type& output = graph_.type(node.output);
    const Index units = link.stage->units;
    link.unit_bytes = output.bytes() / units;
    const Index rows =
        output.rank() >= 4 ? AxisSplit(output.shape, output.rank() - 2).outer : units;
    link.row_units = units % rows == 0 ? units / rows : 1;
    for (const ValueId input : link.stage->inputs) add_read(input);
    writers_[node.output] = last();
  }

  bool absorb(const Node& node) {
    const auto* op = node.as<Binary>();
    if (op == nullptr || op->kind != Binary::Kind::Add || links_.empty()) return false;
    const Type& sum = graph_.type(node.output);
    if (!is_f32(sum) || graph_.type(node.inputs[0]) != sum || graph_.type(node.inputs[1]) != sum)
      return false;
    for (const int side : {0, 1}) {
      const ValueId own = roots_[node.inputs[side]];
      const ValueId addend = node.inputs[1 - side];
      if (writers_[own] != last() || readers_[own] != 1 ||
          !links_.back().stage->absorb_addition(addend, op->bounds))
        continue;
      add_read(addend);
      links_.back().last_node = &node;
      writers_[node.output] = last();
      return true;
    }
    return false;
  }

  const Lowering& lowering_;
  const Graph& graph_;
  const ValueIds& roots_;
  /// For each value, the link with a stage that writes it, or -1.
  Indices writers_;
  /// For each root, how many nodes and outputs read it or a reshape of it.
  std::vector<int> readers_;
  std::vector<Link> links_;
};

}  // namespace

std::vector<Link> link_nodes(const Lowering& lowering, const ValueIds& roots) {
  return Linker(lowering, roots).link();
}

}  // namespace isobit::cpu
