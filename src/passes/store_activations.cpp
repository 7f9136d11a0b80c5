#include "passes/passes.h"
#include "passes/rewriter.h"

namespace isobit {
namespace {

/// Quantised ops are defined on stored values less their zero point, so shifting both by 128
/// changes no result. Each node is wrapped in shifts, and those that meet cancel.
class Shifter {
 public:
  explicit Shifter(DType storage) : storage_(storage) {}

  std::optional<ValueId> operator()(Rewriter& r, const Node& node) const {
    if (is_control(node.op)) return {};
    const Element& element = r.element(node.output);
    // A reshape that changes the meaning of the bytes depends on how they are stored.
    const bool changes_meaning = element != r.element(node.inputs[0]);
    if (node.as<Reshape>() != nullptr && changes_meaning) return {};

    ValueIds inputs = node.inputs;
    const bool has_weights = node.as<Conv>() != nullptr;
    for (ValueId& input : std::span(inputs).first(has_weights ? 1 : inputs.size())) {
      input = shift(r, input);
    }
    if (inputs == node.inputs && stored(element) == element) return {};
    const ValueId result = r.add(node.op, std::move(inputs), stored(element));
    return r.element(result) == element ? result : r.add(Convert{}, {result}, element);
  }

 private:
  Element stored(const Element& element) const {
    if (!element.per_tensor() || !is_8_bit(element.dtype) || element.dtype == storage_) {
      return element;
    }
    const int offset = storage_ == DType::UInt8 ? 128 : -128;
    return {storage_, element.scale(), element.zero_point() + offset};
  }

  ValueId shift(Rewriter& r, ValueId value) const {
    const Element wanted = stored(r.element(value));
    if (wanted == r.element(value)) return value;
    const Node* inverse = r.producer<Convert>(value);
    if (inverse != nullptr && r.element(inverse->inputs[0]) == wanted) return inverse->inputs[0];
    return r.add(Convert{}, {value}, wanted);
  }

  DType storage_;
};

}  // namespace

void store_activations_as(Graph& graph, DType storage) {
  rewrite(graph, Shifter(storage));
  tabulate(graph);
}

}  // namespace isobit
