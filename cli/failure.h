#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace isobit::cli {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `work`, and puts `subject` in front of the message if it fails.
template <class Work>
auto concerning(std::string_view subject, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const std::runtime_error& error) {
    fail("{}: {}", subject, error.what());
  }
}

}  // namespace isobit::cli
