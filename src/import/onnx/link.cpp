#include <algorithm>
#include <queue>
#include <unordered_map>

#include "import/onnx/model.h"

namespace isobit::onnx {
namespace {

/// Stands for the node that writes an input or an initializer.
constexpr Index kStart = -1;

/// The names that one graph defines.
class Linker {
 public:
  Linker(FileGraph& graph, Slot& slots, Linker* outer)
      : graph_(graph), slots_(slots), outer_(outer), first_slot_(slots) {}

  void link() {
    for (auto& [slot, tensor] : graph_.initializers) {
      const auto known = names_.find(tensor.name);
      slot = known != names_.end() ? known->second : define(tensor.name, kStart);
    }
    // Old files list each initializer as an input too.
    std::erase_if(graph_.inputs, [&](const FilePort& port) { return names_.contains(port.name); });
    for (FilePort& input : graph_.inputs) input.slot = define(input.name, kStart);
    for (Index i = 0; i < std::ssize(graph_.nodes); ++i) {
      for (Named& output : graph_.nodes[i].outputs) {
        if (!output.name.empty()) output.slot = define(output.name, i);
      }
    }
    for (FileNode& node : graph_.nodes) {
      reads_.emplace_back();
      in_context([&] { return text("node '{}' ({})", node.name, node.op); },
                 [&] { resolve(node); });
    }
    reads_.emplace_back();
    for (FilePort& output : graph_.outputs) output.slot = read(output.name);
    put_in(sorted());
  }

 private:
  Slot define(std::string_view name, Index writer) {
    require(names_.emplace(name, slots_).second, "tensor '{}' is written twice", name);
    writers_.push_back(writer);
    return slots_++;
  }

  /// A read in a nested graph counts as one by the node that holds it.
  Slot read(std::string_view name) {
    const auto known = names_.find(name);
    if (known == names_.end()) {
      require(outer_ != nullptr, "nothing writes tensor '{}'", name);
      return outer_->read(name);
    }
    reads_.back().push_back(known->second - first_slot_);
    return known->second;
  }

  void resolve(FileNode& node) {
    for (Named& input : node.inputs) {
      if (!input.name.empty()) input.slot = read(input.name);
    }
    for (Attribute& attribute : node.attributes) {
      if (auto* nested = std::get_if<std::shared_ptr<FileGraph>>(&attribute.value)) {
        Linker(**nested, slots_, this).link();
      }
    }
  }

  /// The file's own order where that works. The standard demands that it does, but tools that edit
  /// a model often append their nodes.
  Indices sorted() const {
    const Index count = std::ssize(graph_.nodes);
    std::vector<Indices> readers(count);
    Indices waiting(count);
    std::priority_queue<Index, Indices, std::greater<>> ready;
    for (Index node = 0; node < count; ++node) {
      for (const Slot own : reads_[node]) {
        if (writers_[own] == kStart) continue;
        readers[writers_[own]].push_back(node);
        ++waiting[node];
      }
      if (waiting[node] == 0) ready.push(node);
    }
    Indices order;
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const Index reader : readers[order.back()]) {
        if (--waiting[reader] == 0) ready.push(reader);
      }
    }
    for (Index node = 0; node < count; ++node) {
      require(waiting[node] == 0, "node '{}' depends on a cycle", graph_.nodes[node].name);
    }
    return order;
  }

  void put_in(Indices order) {
    std::vector<FileNode> nodes;
    for (const Index node : order) nodes.push_back(std::move(graph_.nodes[node]));
    graph_.nodes = std::move(nodes);

    // The graph's outputs are read after its last node.
    order.push_back(std::ssize(order));
    const Indices place = inverse(order);
    Indices last_read(writers_.size(), kStart);
    for (const Index node : order) {
      for (const Slot own : reads_[node]) last_read[own] = place[node];
    }
    for (Slot own = 0; own < std::ssize(writers_); ++own) {
      const Index written = writers_[own] == kStart ? kStart : place[writers_[own]];
      graph_.lifetimes.push_back({first_slot_ + own, written, last_read[own]});
    }
  }

  FileGraph& graph_;
  Slot& slots_;
  Linker* outer_;
  Slot first_slot_;
  std::unordered_map<std::string_view, Slot> names_;
  /// For each of this graph's slots, counted from its first, the node that writes it.
  Indices writers_;
  /// For each node, and then the graph's outputs, the slots of this graph that it reads.
  std::vector<std::vector<Slot>> reads_;
};

}  // namespace

void link(Function& function) { Linker(function.graph, function.slots, nullptr).link(); }

}  // namespace isobit::onnx
