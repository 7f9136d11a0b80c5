#include "files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "failure.h"

namespace isobit::cli {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void fail_to(const char* action, int error) {
  fail("cannot {} it: {}", action, std::generic_category().message(error));
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) fail_to("open", errno);
  const auto check_size = [max_bytes](std::size_t size) {
    if (size > max_bytes) fail("the file is larger than the limit of {} MiB", max_bytes >> 20);
  };
  if (fs::is_regular_file(path)) check_size(fs::file_size(path));

  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get());
    if (std::ferror(file.get()) != 0) fail_to("read", errno);
    check_size(content.size() + count);
    content.append(chunk.data(), count);
  }
  if (content.empty()) fail("the file is empty");
  return content;
}

void write_file(const fs::path& path, std::string_view content) {
  // Renaming would replace a link, a device or a pipe itself.
  const fs::path target = fs::weakly_canonical(path);
  if (fs::exists(target) && !fs::is_regular_file(target)) fail("it is not a regular file");

  const fs::path temporary = target.parent_path() / fmt::format(".isobit-{}.tmp", getpid());
  const File file(std::fopen(temporary.c_str(), "wbx"));
  if (!file) fail_to("write", errno);
  if (std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
      std::rename(temporary.c_str(), target.c_str()) != 0) {
    const int error = errno;
    std::remove(temporary.c_str());
    fail_to("write", error);
  }
}

}  // namespace isobit::cli
