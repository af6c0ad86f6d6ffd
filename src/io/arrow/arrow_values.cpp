#include "io/arrow/arrow_values.h"

#include <array>
#include <cstring>
#include <ranges>

#include "io/storage/array_storage.h"

namespace tandem {
namespace {

// Arrow advises aligned buffers, but does not require them.
template <class T>
T load_unaligned(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

template <class Body>
decltype(auto) with_arrow_integer(const ArrowType& type, const Body& body) {
  const auto by_sign = [&]<class T>() {
    return type.kind == ArrowType::Kind::unsigned_integer ? body.template operator()<std::make_unsigned_t<T>>()
                                                          : body.template operator()<T>();
  };
  if (type.size == 1) return by_sign.template operator()<std::int8_t>();
  if (type.size == 2) return by_sign.template operator()<std::int16_t>();
  if (type.size == 4) return by_sign.template operator()<std::int32_t>();
  return by_sign.template operator()<std::int64_t>();
}

std::int64_t arrow_integer_at(const char* bytes, const ArrowType& type) {
  return with_arrow_integer(type, [&]<class T>() { return static_cast<std::int64_t>(load_unaligned<T>(bytes)); });
}

// Every digit of a decimal, which is stored as an integer in two's complement.
std::string arrow_decimal_text(const char* bytes, const ArrowType& type) {
  std::array<std::uint32_t, 8> room{};
  const std::span limbs(room.data(), type.size / 4);
  std::memcpy(limbs.data(), bytes, type.size);
  const bool is_negative = limbs.back() >> 31 != 0;
  for (bool carries = true; std::uint32_t& limb : limbs.first(is_negative ? limbs.size() : 0)) {
    limb = ~limb + (carries ? 1 : 0);
    carries = carries && limb == 0;
  }
  std::string text;  // From the last digit to the first.
  while (std::ranges::any_of(limbs, std::identity())) {
    std::uint64_t rest = 0;
    for (std::uint32_t& limb : std::views::reverse(limbs)) {
      rest = rest << 32 | limb;
      limb = static_cast<std::uint32_t>(rest / 10);
      rest %= 10;
    }
    text += static_cast<char>('0' + rest);
  }
  if (type.scale < 0 && !text.empty()) text.insert(0, -type.scale, '0');
  text.resize(std::max<Index>({1, std::ssize(text), type.scale + 1}), '0');
  if (type.scale > 0) text.insert(type.scale, 1, '.');
  if (is_negative) text += '-';
  return {text.rbegin(), text.rend()};
}

template <class From, class To>
void copy_arrow_numbers(const char* from, Index first, Index step, const FileRows& rows, To* to, Index stride) {
  constexpr Index size = sizeof(From);
  const auto copy = [&](const auto& row_at) {
    for (Index i = 0, count = rows.count; i < count; ++i) {
      to[i * stride] = static_cast<To>(load_unaligned<From>(from + (first + step * row_at(i)) * size));
    }
  };
  if (rows.list != nullptr) return copy([list = rows.list](Index i) { return list[i]; });
  copy([start = rows.first](Index i) { return start + i; });
}

}  // namespace

ArrowValidity::ArrowValidity(const ArrowArray& array) : offset_(array.offset) {
  if (array.null_count != 0 && array.n_buffers > 0) bits_ = static_cast<const std::uint8_t*>(array.buffers[0]);
}

bool ArrowValues::is_same(const ArrowValues& other) const {
  const auto buffers = [](const ArrowArray* array) { return std::span(array->buffers, array->n_buffers); };
  return length() == other.length() && array_->offset == other.array_->offset &&
         std::ranges::equal(buffers(array_), buffers(other.array_));
}

const char* ArrowValues::bytes_at(Index at) const {
  return static_cast<const char*>(array_->buffers[1]) + (array_->offset + at) * type_.size;
}

std::string_view ArrowValues::text_at(Index at) const {
  const char* const entry = bytes_at(at);
  if (type_.kind == ArrowType::Kind::text) {
    const std::int64_t begin = arrow_integer_at(entry, type_);
    const std::int64_t end = arrow_integer_at(entry + type_.size, type_);
    return {static_cast<const char*>(array_->buffers[2]) + begin, static_cast<std::size_t>(end - begin)};
  }
  // A view has its length and then a short text itself, or else a prefix, a buffer's number and an offset.
  const auto length = load_unaligned<std::uint32_t>(entry);
  if (length <= 12) return {entry + 4, length};
  const void* const buffer = array_->buffers[2 + load_unaligned<std::int32_t>(entry + 8)];
  return {static_cast<const char*>(buffer) + load_unaligned<std::int32_t>(entry + 12), length};
}

Cell ArrowValues::decimal_cell(Index at) const {
  const char* const bytes = bytes_at(at);
  const std::int64_t low = arrow_integer_at(bytes, type_);
  const bool fits = std::all_of(bytes + std::min<Index>(8, type_.size), bytes + type_.size,
                                [&](char byte) { return byte == (low < 0 ? '\xff' : '\0'); });
  if (fits && type_.scale == 0) return integer_cell(low);
  // A quotient of two exact doubles is rounded once, as the same number in a text file is.
  if (fits && type_.scale > 0 && type_.scale <= 22 && std::abs(static_cast<double>(low)) < 0x1p53) {
    double power = 1;
    for (Index i = 0; i < type_.scale; ++i) power *= 10;
    return real_cell(static_cast<double>(low) / power);
  }
  const std::string digits = arrow_decimal_text(bytes, type_);
  const Cell parsed = parse_cell(digits);
  return type_.scale > 0 ? real_cell(parsed.number) : Cell{parsed.kind, 0, parsed.number, parsed.whole};
}

Cell ArrowValues::cell(Index at) const {
  using enum ArrowType::Kind;
  if (validity_.is_null(at)) return {};
  switch (type_.kind) {
    case null: break;
    case boolean: {
      const Index bit = array_->offset + at;
      return boolean_cell((static_cast<const std::uint8_t*>(array_->buffers[1])[bit >> 3] >> (bit & 7) & 1) != 0);
    }
    case integer: return integer_cell(arrow_integer_at(bytes_at(at), type_));
    case unsigned_integer: return unsigned_cell(arrow_integer_at(bytes_at(at), type_));
    case real: return real_cell(number_at(bytes_at(at), {'f', type_.size}));
    case decimal: return decimal_cell(at);
    case time: return time_cell(type_.time_kind, arrow_integer_at(bytes_at(at), type_), type_.unit);
    case ArrowType::Kind::text:
    case text_view: return declared_text_cell(text_at(at));
  }
  return {};
}

std::string ArrowValues::text(Index at) const {
  if (validity_.is_null(at)) return "";
  if (type_.is_text()) return std::string(text_at(at));
  if (type_.kind == ArrowType::Kind::decimal) return arrow_decimal_text(bytes_at(at), type_);
  const Cell found = cell(at);
  const bool is_float32 = found.kind == CellKind::real && type_.size == 4;
  return is_float32 ? fmt::format("{}", static_cast<float>(found.number)) : cell_text(found);
}

void ArrowValues::read_numbers(Index first, Index step, const FileRows& rows, NumberBlock out, Index stride) const {
  std::visit(
      [&]<class To>(To* to) {
        const auto copy = [&]<class From>() { copy_arrow_numbers<From>(bytes_at(0), first, step, rows, to, stride); };
        if (type_.kind == ArrowType::Kind::real && type_.size == 8) {
          copy.template operator()<double>();
        } else if (type_.kind == ArrowType::Kind::real && type_.size == 4) {
          copy.template operator()<float>();
        } else if (type_.is_integer()) {
          with_arrow_integer(type_, copy);
        } else {
          for (Index i = 0; i < rows.count; ++i) {
            to[i * stride] = static_cast<To>(type_.is_text() ? not_a_number : cell(first + step * rows[i]).number);
          }
        }
        for (Index i = 0; validity_.has_nulls() && i < rows.count; ++i) {
          if (validity_.is_null(first + step * rows[i])) to[i * stride] = static_cast<To>(not_a_number);
        }
      },
      out);
}

}  // namespace tandem
