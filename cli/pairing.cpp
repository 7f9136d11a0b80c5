#include "pairing.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string_view>

namespace isobit::cli {
namespace {

using Layers = std::vector<LayerOutput>;
using Partners = std::vector<std::optional<Partner>>;
using LayersByNode = std::map<std::string_view, std::vector<std::size_t>>;

LayersByNode index_by_node(const Layers& layers) {
  LayersByNode index;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    for (const std::string& node : layers[i].nodes) index[node].push_back(i);
  }
  return index;
}

/// For each layer, its last node that the other model has too. Empty if it has none. Two layers
/// that end at the same such node hold the same tensor, however each model has fused its nodes.
std::vector<std::string_view> last_shared_nodes(const Layers& layers, const LayersByNode& other) {
  std::vector<std::string_view> last(layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    for (const std::string& node : layers[i].nodes) {
      if (other.contains(node)) last[i] = node;
    }
  }
  return last;
}

class Pairing {
 public:
  Pairing(const Layers& expected, const Layers& actual)
      : expected_(expected),
        actual_(actual),
        expected_nodes_(last_shared_nodes(expected, index_by_node(actual))),
        actual_nodes_(last_shared_nodes(actual, index_by_node(expected))),
        partners_(actual.size()) {}

  Partners pair() && {
    pair_by_name();
    pair_by_order();
    return std::move(partners_);
  }

 private:
  /// A node may take several layers, of which the last gives its output. So this goes backwards.
  void pair_by_name() {
    LayersByNode unpaired;
    for (std::size_t e = expected_.size(); e-- > 0;) {
      if (!expected_nodes_[e].empty()) unpaired[expected_nodes_[e]].push_back(e);
    }
    for (std::size_t a = actual_.size(); a-- > 0;) {
      std::vector<std::size_t>& candidates = unpaired[actual_nodes_[a]];
      const auto found = std::ranges::find_if(candidates, [&](std::size_t e) {
        return are_comparable(expected_[e].tensor, actual_[a].tensor);
      });
      if (found == candidates.end()) continue;
      partners_[a] = {*found, true};
      candidates.erase(candidates.begin(), found + 1);
    }
  }

  /// What a pair is worth in an alignment. 0 if the two cannot be one.
  int worth(std::size_t e, std::size_t a) const {
    constexpr int kByName = 1000;
    if (const auto& partner = partners_[a]) return partner->index == e ? kByName : 0;
    if (!expected_nodes_[e].empty() || !actual_nodes_[a].empty()) return 0;
    if (!are_comparable(expected_[e].tensor, actual_[a].tensor)) return 0;
    return expected_[e].op == actual_[a].op ? 3 : 1;
  }

  /// Finds the alignment of most worth, in which the pairs by name are the anchors.
  void pair_by_order() {
    const std::size_t stride = actual_.size() + 1;
    std::vector<int> totals((expected_.size() + 1) * stride);
    const auto best = [&](std::size_t e, std::size_t a) -> int& { return totals[e * stride + a]; };
    for (std::size_t e = 0; e < expected_.size(); ++e) {
      for (std::size_t a = 0; a < actual_.size(); ++a) {
        best(e + 1, a + 1) = std::max({best(e, a + 1), best(e + 1, a), best(e, a) + worth(e, a)});
      }
    }
    for (std::size_t e = expected_.size(), a = actual_.size(); e > 0 && a > 0;) {
      const int gain = worth(e - 1, a - 1);
      if (gain > 0 && best(e, a) == best(e - 1, a - 1) + gain) {
        --e;
        if (!partners_[--a]) partners_[a] = {e, false};
      } else if (best(e, a) == best(e - 1, a)) {
        --e;
      } else {
        --a;
      }
    }
  }

  const Layers& expected_;
  const Layers& actual_;
  std::vector<std::string_view> expected_nodes_;
  std::vector<std::string_view> actual_nodes_;
  Partners partners_;
};

}  // namespace

bool are_comparable(const TensorInfo& a, const TensorInfo& b) {
  const auto is_real_axis = [](std::int64_t size) { return size != 1; };
  return std::ranges::equal(a.shape | std::views::filter(is_real_axis),
                            b.shape | std::views::filter(is_real_axis));
}

Partners pair_layers(const Layers& expected, const Layers& actual) {
  return Pairing(expected, actual).pair();
}

}  // namespace isobit::cli
