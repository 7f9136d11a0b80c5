#include "graph/bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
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

  int number;
};

}  // namespace

SharedBytes SharedBytes::copy_of(std::span<const std::byte> bytes) {
  Buffer buffer(bytes.size());
  std::ranges::copy(bytes, buffer.data());
  return std::move(buffer).share();
}

SharedBytes SharedBytes::map_file(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail_with_errno();
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::Io, "it is {}", S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (address == MAP_FAILED) fail_with_errno();
  return {std::shared_ptr<void>(address, [size](void* mapped) { munmap(mapped, size); }),
          {static_cast<const std::byte*>(address), size}};
}

Buffer::Buffer(std::size_t size)
    : memory_(static_cast<std::byte*>(::operator new(size, std::align_val_t{kAlignment}))),
      size_(size) {}

SharedBytes Buffer::share() && {
  const std::span<const std::byte> bytes(data(), size_);
  return {std::move(memory_), bytes};
}

void Buffer::Release::operator()(std::byte* memory) const {
  ::operator delete(memory, std::align_val_t{kAlignment});
}

}  // namespace isobit
