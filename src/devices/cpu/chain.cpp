#include "devices/cpu/chain.h"

#include <algorithm>

namespace isobit::cpu {

Index granule(Chain chain) {
  const auto by_rows = [](const Link& link) { return link.stage->works_by_rows; };
  return std::ranges::any_of(chain, by_rows) ? chain.back().row_units : 1;
}

void trace_needs(Chain chain, Span last_units, std::vector<Span>& needs) {
  needs.assign(chain.size(), {});
  needs.back() = last_units;
  for (Index i = std::ssize(chain) - 1; i > 0; --i) {
    if (needs[i].empty()) continue;
    for (std::size_t input = 0; input < chain[i].distances.size(); ++input) {
      const Index writer = writer_of(chain, i, input);
      if (writer < 0) continue;
      const Span read = chain[i].stage->reads(input, needs[i]);
      if (read.empty()) continue;
      const Index unit = chain[writer].unit_bytes;
      const Span units = {read.begin / unit,
                          chain[writer].stage->convenient_end(ceil_div(read.end, unit))};
      Span& need = needs[writer];
      need = need.empty() ? units
                          : Span{std::min(need.begin, units.begin), std::max(need.end, units.end)};
    }
  }
}

}  // namespace isobit::cpu
