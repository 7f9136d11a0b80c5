#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace isobit {

/// Memory that never changes, and lives as long as any copy of this handle.
class SharedBytes {
 public:
  SharedBytes() = default;
  SharedBytes(std::shared_ptr<const void> owner, std::span<const std::byte> bytes)
      : owner_(std::move(owner)), bytes_(bytes) {}

  static SharedBytes copy_of(std::span<const std::byte> bytes);
  static SharedBytes map_file(const std::filesystem::path& path);

  std::span<const std::byte> span() const { return bytes_; }
  const std::byte* data() const { return bytes_.data(); }
  std::size_t size() const { return bytes_.size(); }

  /// A handle on `part`, which lies within these bytes.
  SharedBytes part(std::span<const std::byte> part) const { return {owner_, part}; }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
};

/// Uninitialised memory that starts on a cache line.
class Buffer {
 public:
  static constexpr std::size_t kAlignment = 64;

  Buffer() = default;
  explicit Buffer(std::size_t size);

  std::byte* data() const { return memory_.get(); }
  std::size_t size() const { return size_; }

  SharedBytes share() &&;

 private:
  struct Release {
    void operator()(std::byte* memory) const;
  };

  std::unique_ptr<std::byte, Release> memory_;
  std::size_t size_ = 0;
};

}  // namespace isobit
