#pragma once

#include <memory>
#include <span>
#include <vector>

#include "devices/cpu/stage.h"

namespace isobit::cpu {

/// A stage among its neighbours.
struct Link {
  std::shared_ptr<Stage> stage;
  const Node* node = nullptr;
  /// The node whose output it writes: `node`, or one that it has absorbed.
  const Node* last_node = nullptr;
  Index unit_bytes = 0;
  /// The units in one image row of the output, or 1.
  Index row_units = 1;
  /// For each input, how many links earlier it is written, or 0 if no link writes it.
  Indices distances;
  /// How many links later the output is last read. Huge if anything but a link reads it.
  Index reach = 0;

  Index bytes() const { return stage->units * unit_bytes; }
};

/// Consecutive links of which only the last has an output that is read elsewhere. The others'
/// outputs never exist whole: each thread slides a small window over them.
using Chain = std::span<const Link>;

/// How a chain's last output is divided: into parts for threads, and each part into bands.
struct Division {
  Index unit_parts = 1;
  /// Only for a chain of one link.
  Index slice_parts = 1;
  Index bands = 1;

  Index parts() const { return unit_parts * slice_parts; }
};

/// The units of the last link at whose multiples parts and bands begin.
Index granule(Chain chain);

/// Works back from the units of the last link to those that each link must have computed.
void trace_needs(Chain chain, Span last_units, std::vector<Span>& needs);

/// The link in `chain` that writes an input of link `reader`, or -1.
inline Index writer_of(Chain chain, Index reader, std::size_t input) {
  const Index distance = chain[reader].distances[input];
  return distance > 0 && distance <= reader ? reader - distance : -1;
}

}  // namespace isobit::cpu
