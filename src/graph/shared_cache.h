#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "graph/fingerprint.h"

namespace isobit {

/// Lets programs share what they make from the same content, such as packed weights. It keeps
/// nothing alive by itself. Any thread may use it.
template <class T>
class SharedCache {
 public:
  /// The object for `key`, which `make()` returns if no one holds it.
  template <class Make>
  std::shared_ptr<const T> get(const Fingerprint& key, const Make& make) {
    std::unique_lock lock(mutex_);
    if (auto held = entries_[key].lock()) return held;
    lock.unlock();
    auto made = std::make_shared<const T>(make());
    lock.lock();
    entries_[key] = made;
    if (entries_.size() > 2 * size_after_sweep_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      size_after_sweep_ = entries_.size();
    }
    return made;
  }

 private:
  std::mutex mutex_;
  std::map<Fingerprint, std::weak_ptr<const T>> entries_;
  std::size_t size_after_sweep_ = 0;
};

}  // namespace isobit
