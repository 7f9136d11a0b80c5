#include "graph/bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <new>
#include <system_error>

#include "graph/text.h"

namespace isobit {
namespace {

[[noreturn]] void fail_with_errno() {
  fail(ErrorCode::Io, "{}", std::generic_category().message(errno));
}

struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }

  struct stat status() const {
    struct stat result{};
    if (number < 0 || fstat(number, &result) != 0) fail_with_errno();
    return result;
  }

  int number;
};

}  // namespace

SharedBytes SharedBytes::copy_of(std::span<const std::byte> bytes) {
  Buffer buffer(bytes.size());
  std::ranges::copy(bytes, buffer.data());
  return std::move(buffer).share();
}

class SharedBytes::Mapping {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit Mapping(const std::filesystem::path& path)
      : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), status_(file_.status()) {
    if (!S_ISREG(status_.st_mode)) {
      fail(ErrorCode::Io, "it is {}", S_ISDIR(status_.st_mode) ? "a folder" : "not a regular file");
    }
    if (size() > 0) address_ = mmap(nullptr, size(), PROT_READ, MAP_PRIVATE, file_.number, 0);
    if (address_ == MAP_FAILED) fail_with_errno();
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (address_ != nullptr) munmap(address_, size());
  }

  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(address_), size()};
  }

  bool has_changed() const {
    const struct stat now = file_.status();
    return now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec;
  }

 private:
  std::size_t size() const { return static_cast<std::size_t>(status_.st_size); }

  Descriptor file_;
  struct stat status_;
  void* address_ = nullptr;
};

SharedBytes SharedBytes::map_file(const std::filesystem::path& path) {
  const auto mapping = std::make_shared<Mapping>(path);
  SharedBytes bytes(mapping, mapping->bytes());
  bytes.mapping_ = mapping.get();
  return bytes.pinned();
}

SharedBytes SharedBytes::pinned() const {
  static std::atomic<std::uint64_t> last_identity = 0;
  SharedBytes result = *this;
  result.identity_ = ++last_identity;
  return result;
}

void SharedBytes::require_unchanged() const {
  if (mapping_ != nullptr && mapping_->has_changed()) {
    fail(ErrorCode::Io, "the model's file has been written to since it was loaded; load it again");
  }
}

Buffer::Buffer(std::size_t size) : size_(size) {
  // A fault on each small page of a large buffer would cost more than a run that fills it.
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const std::align_val_t alignment{size >= kHugePage ? kHugePage : kAlignment};
  memory_ = {static_cast<std::byte*>(::operator new(size, alignment)), Release{alignment}};
  if (size >= kHugePage) madvise(data(), size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

SharedBytes Buffer::share() && {
  const std::span<const std::byte> bytes(data(), size_);
  return {std::move(memory_), bytes};
}

void Buffer::Release::operator()(std::byte* memory) const { ::operator delete(memory, alignment); }

}  // namespace isobit
