#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "passes/passes.h"
#include "passes/rewriter.h"

namespace isobit {
namespace {

bool is_narrow(const Element& element) {
  return is_integer(element.dtype) && size_of(element.dtype) <= 2 && !element.per_axis();
}

/// Tracks which values are elementwise functions of one narrow value, by running each op on every
/// value that the key can take.
class Tabulator {
 public:
  std::optional<ValueId> operator()(Rewriter& r, const Node& node) {
    const Reshape* reshape = node.as<Reshape>();
    const bool reinterprets = reshape != nullptr && reshape->shape == r.shape(node.inputs[0]);
    const Element& element = r.element(node.output);
    if ((!is_elementwise(node.op) && !reinterprets) || element.per_axis()) return {};
    std::optional<Function> function = compose(r, node);
    if (!function) return {};

    // A table of 65,536 entries is worth its size only where it makes the result exact.
    const bool is_worthwhile = is_8_bit(r.dtype(function->key)) || !function->is_exact;
    const bool is_alias = reinterprets && !functions_.contains(node.inputs[0]);
    std::optional<ValueId> replacement;
    if (is_narrow(element) && is_worthwhile && !is_alias) {
      for (const Node* step : function->steps) r.absorb(*step);
      replacement = look_up(r, function->key, function->table);
      if (*replacement == function->key) return replacement;
      function->steps = {r.producer(*replacement)};
    }
    functions_.emplace(replacement.value_or(node.output), *std::move(function));
    return replacement;
  }

 private:
  struct Function {
    ValueId key;
    /// A constant: the value for each key, from the lowest up.
    ValueId table;
    bool is_exact = true;
    /// The nodes that a table would replace.
    std::vector<const Node*> steps;
  };

  std::optional<Function> compose(Rewriter& r, const Node& node) {
    const std::optional<ValueId> key = common_key(r, node);
    if (!key) return {};
    Function result{.key = *key, .is_exact = is_exact(node.op, r.graph().types(node.inputs))};
    ValueIds columns;
    for (const ValueId input : node.inputs) {
      if (const auto known = functions_.find(input); known != functions_.end()) {
        const Function& inner = known->second;
        columns.push_back(inner.table);
        result.is_exact = result.is_exact && inner.is_exact;
        result.steps.push_back(r.producer(input));
      } else if (input == *key) {
        columns.push_back(every_value(r, r.element(input)));
      } else if (node.as<Table>() != nullptr) {
        columns.push_back(input);
      } else {
        columns.push_back(r.add(StridedCopy{}, {input}));
      }
    }
    const Op op = node.as<Reshape>() != nullptr ? Reshape{r.shape(columns[0])} : node.op;
    result.table = r.add(op, std::move(columns), r.element(node.output));
    return result;
  }

  /// The one narrow value that all of a node's inputs are functions of, or constant in.
  std::optional<ValueId> common_key(Rewriter& r, const Node& node) const {
    std::optional<ValueId> key;
    for (const ValueId input : node.inputs) {
      if (r.is_constant(input)) continue;
      const auto known = functions_.find(input);
      const ValueId root = known != functions_.end() ? known->second.key : input;
      if (!is_narrow(r.element(root)) || key.value_or(root) != root) return {};
      key = root;
    }
    if (!key || r.shape(*key) != r.shape(node.output)) return {};
    if (node.as<Table>() != nullptr) return r.is_constant(node.inputs[1]) ? key : std::nullopt;
    const auto varies = [&](ValueId input) { return r.is_constant(input) && !r.uniform(input); };
    return std::ranges::any_of(node.inputs, varies) ? std::nullopt : key;
  }

  static ValueId every_value(Builder& b, const Element& element) {
    Indices values(Table::size_for(element.dtype));
    std::iota(values.begin(), values.end(), lowest(element.dtype));
    return b.constant({element, {std::ssize(values)}}, values);
  }

  /// The cheapest op that does what the table does.
  static ValueId look_up(Builder& b, ValueId key, ValueId table) {
    const Element& element = b.element(key);
    if (b.element(table) == element && element.quantized()) {
      const Indices entries = b.integers(table);
      const Index low = entries.front();
      const Index high = std::max(low, entries.back());
      Index stored = lowest(element.dtype);
      if (std::ranges::all_of(
              entries, [&](Index entry) { return entry == std::clamp(stored++, low, high); })) {
        if (high - low + 1 == std::ssize(entries)) return key;
        const auto steps = [&](Index bound) {
          return static_cast<float>(bound - element.zero_point());
        };
        return b.add(Clamp{{steps(low), steps(high)}}, {key});
      }
    }
    if (b.dtype(table) == element.dtype &&
        b.integers(table) == b.integers(every_value(b, element))) {
      return b.add(Reshape{b.shape(key)}, {key}, b.element(table));
    }
    return b.add(Table{}, {key, table});
  }

  std::unordered_map<ValueId, Function> functions_;
};

}  // namespace

void tabulate(Graph& graph) { rewrite(graph, Tabulator()); }

}  // namespace isobit
