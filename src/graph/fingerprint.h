#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <type_traits>
#include <variant>
#include <vector>

#include "graph/type.h"

namespace isobit {

/// A 128-bit name for some content, as a key for caches.
struct Fingerprint {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  static Fingerprint of_bytes(std::span<const std::byte> bytes);

  /// Takes numbers, enums, elements, and vectors, variants and plain structs of those.
  template <class... Parts>
  static Fingerprint of(const Parts&... parts);

  auto operator<=>(const Fingerprint&) const = default;
};

namespace detail {

struct AnyField {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <class Struct, class... Fields>
constexpr int count_fields() {
  if constexpr (requires { Struct{Fields{}..., AnyField{}}; }) {
    return count_fields<Struct, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

/// Calls `body` with all the fields of a plain struct, so that no list of them can fall behind.
template <class Struct, class Body>
void with_fields(const Struct& value, const Body& body) {
  constexpr int kCount = count_fields<Struct>();
  if constexpr (kCount == 1) {
    const auto& [a] = value;
    body(a);
  } else if constexpr (kCount == 2) {
    const auto& [a, b] = value;
    body(a, b);
  } else if constexpr (kCount == 3) {
    const auto& [a, b, c] = value;
    body(a, b, c);
  } else if constexpr (kCount == 4) {
    const auto& [a, b, c, d] = value;
    body(a, b, c, d);
  } else if constexpr (kCount > 4) {
    const auto& [a, b, c, d, e] = value;
    body(a, b, c, d, e);
  }
}

template <class T>
void append_part(std::vector<std::byte>& bytes, const T& part) {
  const auto append_all = [&](const auto&... parts) { (append_part(bytes, parts), ...); };
  const auto append_raw = [&](auto span) {
    const auto raw = std::as_bytes(span);
    bytes.insert(bytes.end(), raw.begin(), raw.end());
  };
  if constexpr (std::is_scalar_v<T>) {
    append_raw(std::span(&part, 1));
  } else if constexpr (std::is_same_v<T, Element>) {
    append_all(part.dtype, part.scales, part.zero_points, part.axis);
  } else if constexpr (requires { part.get(); }) {
    append_all(part.get());
  } else if constexpr (requires { part.index() + std::variant_size<T>::value; }) {
    std::visit([&](const auto& held) { append_all(part.index(), held); }, part);
  } else if constexpr (requires { part.data(); }) {
    append_all(part.size());
    if constexpr (std::is_scalar_v<typename T::value_type>) {
      append_raw(std::span(part));
    } else {
      for (const auto& item : part) append_all(item);
    }
  } else {
    with_fields(part, append_all);
  }
}

}  // namespace detail

template <class... Parts>
Fingerprint Fingerprint::of(const Parts&... parts) {
  std::vector<std::byte> bytes;
  bytes.reserve(256);
  (detail::append_part(bytes, parts), ...);
  return of_bytes(bytes);
}

}  // namespace isobit
