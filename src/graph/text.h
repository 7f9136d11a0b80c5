#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "isobit/error.h"
#include "isobit/tensor.h"

namespace isobit {

/// "[1,224,224,3]"
std::string to_string(std::span<const std::int64_t> numbers);

std::string join(std::span<const std::string> parts, std::string_view separator);

namespace detail {

template <class T>
concept HasToString = std::is_class_v<T> && requires(const T& value) { to_string(value); };

template <class T>
concept Spelled = HasToString<T> || std::is_same_v<T, DType>;

template <class T>
using Printed = std::conditional_t<Spelled<T>, std::string, const T&>;

template <class T>
Printed<T> printed(const T& value) {
  if constexpr (Spelled<T>) {
    return std::string(to_string(value));
  } else {
    return value;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the expression.
  }
}

/// Keeps fmt's implementation in one translation unit.
std::string vformat(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string format_printed(fmt::string_view pattern, const Args&... arguments) {
  return detail::vformat(pattern, fmt::make_format_args(arguments...));
}

}  // namespace detail

template <class... Args>
using Pattern = fmt::format_string<detail::Printed<Args>...>;

/// fmt's `format`, which also takes shapes, types and anything else that has a `to_string`.
template <class... Args>
std::string text(Pattern<Args...> pattern, const Args&... arguments) {
  return detail::format_printed(pattern, detail::printed(arguments)...);
}

template <class... Args>
[[noreturn, gnu::cold]] void fail(ErrorCode code, Pattern<Args...> pattern,
                                  const Args&... arguments) {
  throw Error(code, text<Args...>(pattern, arguments...));
}

/// States a rule that every valid model keeps.
template <class... Args>
void require(bool holds, Pattern<Args...> pattern, const Args&... arguments) {
  if (!holds) fail<Args...>(ErrorCode::InvalidModel, pattern, arguments...);
}

/// States a bound on what Isobit implements, which a valid model may pass.
template <class... Args>
void require_supported(bool holds, Pattern<Args...> pattern, const Args&... arguments) {
  if (!holds) fail<Args...>(ErrorCode::Unsupported, pattern, arguments...);
}

/// Runs `body`. An error that it throws gains the prefix that `context()` gives.
template <class Context, class Body>
decltype(auto) in_context(const Context& context, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", context(), error.what());
  }
}

}  // namespace isobit
