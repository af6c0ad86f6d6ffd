#include "io/arrow/arrow_type.h"

#include <fmt/core.h>

#include "io/bytes/text.h"

namespace tandem {
namespace {

// "PRECISION,SCALE" or "PRECISION,SCALE,BITS"
std::optional<ArrowType> parse_arrow_decimal(std::string_view parameters) {
  const std::vector<std::string_view> parts = split_at(parameters, ',');
  if (parts.size() != 2 && parts.size() != 3) return std::nullopt;
  const std::optional<Index> scale = parse_integer(parts[1]);
  const Index bits = parts.size() == 3 ? parse_integer(parts[2]).value_or(0) : 128;
  const bool has_width = bits == 32 || bits == 64 || bits == 128 || bits == 256;
  if (!has_width || !scale || *scale < -128 || *scale > 128) return std::nullopt;
  return ArrowType{ArrowType::Kind::decimal, bits / 8, *scale};
}

// 't', a letter for the kind, a letter for the unit, and for an instant ':' and its zone.
std::optional<ArrowType> parse_arrow_time(std::string_view format) {
  const auto time = [](TimeKind kind, Index size, TickUnit unit) {
    return ArrowType{.kind = ArrowType::Kind::time, .size = size, .time_kind = kind, .unit = unit};
  };
  if (format == "tdD") return time(TimeKind::date, 4, {.seconds = 86'400});
  const std::size_t power = std::string_view("smun").find(format[2]);
  if (power == std::string_view::npos) return std::nullopt;
  TickUnit unit;
  for (std::size_t i = 0; i < power; ++i) unit.per_second *= 1000;
  switch (format[1]) {
    case 'd': return time(TimeKind::date, 8, unit);
    case 't': return time(TimeKind::duration, power < 2 ? 4 : 8, unit);
    case 'D': return time(TimeKind::duration, 8, unit);
    case 's': return time(format.size() > 4 ? TimeKind::utc_instant : TimeKind::instant, 8, unit);
    default: return std::nullopt;
  }
}

}  // namespace

bool ArrowType::fits_float32() const {
  return kind == Kind::null || kind == Kind::boolean || (kind == Kind::real && size <= 4) ||
         (is_integer() && size <= 2);
}

std::optional<ColumnType> ArrowType::column_type() const {
  if (is_integer()) return ColumnType::integer;
  if (is_text()) return ColumnType::text;
  if (kind == Kind::boolean) return ColumnType::boolean;
  if (kind == Kind::time) return ColumnType::time;
  return kind == Kind::decimal && scale <= 0 ? std::nullopt : std::optional(ColumnType::real);
}

std::optional<ArrowType> parse_arrow_type(std::string_view format) {
  using enum ArrowType::Kind;
  if (take_prefix(format, "d:")) return parse_arrow_decimal(format);
  if (format.size() >= 3 && format[0] == 't') return parse_arrow_time(format);
  if (format == "vu" || format == "vz") return ArrowType{text_view, 16};
  if (format == "n") return ArrowType{null};
  if (format == "b") return ArrowType{boolean};
  if (format.size() != 1) return std::nullopt;
  // Each letter stands for twice the bytes of the one before.
  struct Family {
    std::string_view letters;
    ArrowType::Kind kind;
    Index least_size;
  };
  for (const auto& [letters, kind, least_size] : {Family{"csil", integer, 1},
                                                  {"CSIL", unsigned_integer, 1},
                                                  {"efg", real, 2},
                                                  {"uU", text, 4},
                                                  {"zZ", text, 4}}) {
    if (const std::size_t at = letters.find(format[0]); at != std::string_view::npos) {
      return ArrowType{kind, least_size << at};
    }
  }
  return std::nullopt;
}

std::string describe_arrow_format(std::string_view format) {
  using Description = std::pair<std::string_view, const char*>;
  for (const auto& [start, values] : {Description{"+l", "lists"},
                                      {"+L", "lists"},
                                      {"+v", "lists"},
                                      {"+w", "lists"},
                                      {"+s", "structs"},
                                      {"+m", "maps"},
                                      {"+u", "unions"},
                                      {"+r", "run-end encoded values"},
                                      {"w:", "binary values of a fixed size"},
                                      {"ti", "calendar intervals"}}) {
    if (format.starts_with(start)) return values;
  }
  return fmt::format("values of the type {}", in_quotes(format));
}

}  // namespace tandem
