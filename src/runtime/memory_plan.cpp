#include "runtime/memory_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "graph/bytes.h"

namespace isobit {
namespace {

/// A best-fit allocator over an arena that grows at its end.
class Arena {
 public:
  Index size() const { return size_; }

  Index allocate(Index bytes) {
    if (const auto fit = gaps_by_size_.lower_bound({bytes, 0}); fit != gaps_by_size_.end()) {
      const auto [length, offset] = *fit;
      remove_gap(offset);
      if (length > bytes) add_gap(offset + bytes, length - bytes);
      return offset;
    }
    const Index offset = take_gap_ending_at(size_);
    size_ = offset + bytes;
    return offset;
  }

  void release(Index offset, Index bytes) {
    Index end = offset + bytes;
    if (gaps_.contains(end)) end += remove_gap(end);
    const Index start = take_gap_ending_at(offset);
    add_gap(start, end - start);
  }

 private:
  void add_gap(Index offset, Index length) {
    gaps_.emplace(offset, length);
    gaps_by_size_.emplace(length, offset);
  }

  /// Returns its length.
  Index remove_gap(Index offset) {
    const Index length = gaps_.extract(offset).mapped();
    gaps_by_size_.erase({length, offset});
    return length;
  }

  /// Returns where it began, which is `end` if there is none.
  Index take_gap_ending_at(Index end) {
    const auto next = gaps_.lower_bound(end);
    if (next == gaps_.begin()) return end;
    const auto [offset, length] = *std::prev(next);
    return offset + length == end ? end - remove_gap(offset) : end;
  }

  std::map<Index, Index> gaps_;
  std::set<std::pair<Index, Index>> gaps_by_size_;
  Index size_ = 0;
};

}  // namespace

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes) {
  // Within a step, buffers are allocated before any is released, and the larger ones first.
  struct Event {
    Index step;
    bool releases;
    Index bytes;
    std::size_t buffer;
  };
  std::vector<Event> events;
  for (std::size_t i = 0; i < lifetimes.size(); ++i) {
    const Index bytes = round_up(lifetimes[i].bytes, Buffer::kAlignment);
    if (bytes == 0) continue;
    events.push_back({lifetimes[i].first, false, bytes, i});
    events.push_back({lifetimes[i].last, true, bytes, i});
  }
  std::ranges::sort(events, {}, [](const Event& event) {
    return std::tuple(event.step, event.releases, -event.bytes, event.buffer);
  });

  Arena arena;
  Indices offsets(lifetimes.size());
  for (const Event& event : events) {
    if (event.releases) {
      arena.release(offsets[event.buffer], event.bytes);
    } else {
      offsets[event.buffer] = arena.allocate(event.bytes);
    }
  }
  return {std::move(offsets), arena.size()};
}

}  // namespace isobit
