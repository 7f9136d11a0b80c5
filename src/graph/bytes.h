#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <new>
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
  SharedBytes part(std::span<const std::byte> part) const {
    SharedBytes result = *this;
    result.bytes_ = part;
    return result;
  }

  /// Gives the bytes an identity, as those of a mapped file have. Any part of them can then be
  /// named without being read.
  SharedBytes pinned() const;
  /// Unique in the process, or 0.
  std::uint64_t identity() const { return identity_; }

  /// Throws if these are of a file that has been written to since it was mapped.
  void require_unchanged() const;

 private:
  class Mapping;

  std::shared_ptr<const void> owner_;
  std::span<const std::byte> bytes_;
  const Mapping* mapping_ = nullptr;
  std::uint64_t identity_ = 0;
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
    std::align_val_t alignment;
    void operator()(std::byte* memory) const;
  };

  std::unique_ptr<std::byte, Release> memory_;
  std::size_t size_ = 0;
};

}  // namespace isobit
