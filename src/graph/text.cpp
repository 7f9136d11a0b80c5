#define FMT_HEADER_ONLY
#include "graph/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace isobit {

std::string to_string(std::span<const std::int64_t> numbers) {
  return fmt::format("[{}]", fmt::join(numbers, ","));
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string detail::vformat(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace isobit
