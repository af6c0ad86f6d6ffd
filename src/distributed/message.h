#pragma once

// Serialises plain values, containers and tuples as bytes, for ranks that run the same build.

#include <cstring>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace tandem {

// Visits the fields of a tuple, or of a struct for which an overload of fields_of() ties them into one.
template <class T>
void for_each_field(T& value, const auto& visit) {
  const auto visit_all = [&](auto&... fields) { (visit(fields), ...); };
  if constexpr (requires { fields_of(value); }) {
    std::apply(visit_all, fields_of(value));
  } else {
    std::apply(visit_all, value);
  }
}

template <class T>
void pack(std::string& bytes, const T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
  } else if constexpr (std::ranges::range<T>) {
    pack(bytes, value.size());
    for (const auto& item : value) pack(bytes, item);
  } else {
    for_each_field(const_cast<T&>(value), [&](const auto& field) { pack(bytes, field); });
  }
}

template <class T>
void unpack(std::string_view& bytes, T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
    bytes.remove_prefix(sizeof(T));
  } else if constexpr (std::ranges::range<T>) {
    std::size_t count = 0;
    unpack(bytes, count);
    value.resize(count);
    for (auto& item : value) unpack(bytes, item);
  } else {
    for_each_field(value, [&](auto& field) { unpack(bytes, field); });
  }
}

template <class T>
std::string packed(const T& value) {
  std::string bytes;
  pack(bytes, value);
  return bytes;
}

template <class T>
T unpacked(std::string_view bytes) {
  T value{};
  unpack(bytes, value);
  return value;
}

}  // namespace tandem
