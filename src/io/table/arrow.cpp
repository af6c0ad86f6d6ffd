#include "tandem/io/arrow.h"

#include "core/arithmetic.h"
#include "core/fail.h"
#include "io/arrow/arrow_storage.h"
#include "io/bytes/text.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

using ArrowBuffer = std::shared_ptr<const void>;

template <class Values>
ArrowBuffer as_arrow_buffer(Values values) {
  values.reserve(1);  // Some consumers want an address even for no values.
  const auto owner = std::make_shared<const Values>(std::move(values));
  return {owner, owner->data()};
}

ArrowBuffer share_with_arrow(const Matrix& values) {
  if (values.empty()) return as_arrow_buffer(std::vector<Index>());
  return {std::make_shared<const Matrix>(values), host_bytes(values)};
}

template <class IsSet>
ArrowBuffer arrow_bitmap(Index count, const IsSet& is_set) {
  std::vector<std::uint8_t> bits(ceil_div(count, 8));
  for (Index i = 0; i < count; ++i) bits[i >> 3] |= (is_set(i) ? 1 : 0) << (i & 7);
  return as_arrow_buffer(std::move(bits));
}

ArrowBuffer divided_to_int32(std::span<const Index> values, Index divisor) {
  std::vector<std::int32_t> narrow(values.size());
  std::ranges::transform(values, narrow.begin(),
                         [&](Index value) { return static_cast<std::int32_t>(value / divisor); });
  return as_arrow_buffer(std::move(narrow));
}

ArrowNode text_node(const std::vector<std::string>& texts) {
  std::vector<std::int64_t> offsets = {0};
  std::string bytes;
  for (const std::string& text : texts) offsets.push_back(std::ssize(bytes += text));
  return {
      "", "U", std::ssize(texts), {nullptr, as_arrow_buffer(std::move(offsets)), as_arrow_buffer(std::move(bytes))}};
}

// The node without its name and its nulls.
ArrowNode values_node(const Column& column) {
  if (column.type == ColumnType::text) return text_node(column.texts);
  const Matrix& values = column.values;
  if (values.size() != values.rows() || !values.device().is_cpu() ||
      (column.type == ColumnType::real ? !is_real(values.dtype()) : values.dtype() != Dtype::int64)) {
    fail<DtypeError>("columns_to_arrow: the values of {} do not fit its type", in_quotes(column.name));
  }
  const auto node = [&](std::string format, ArrowBuffer buffer) {
    return ArrowNode{"", std::move(format), values.rows(), {nullptr, std::move(buffer)}};
  };
  if (column.type == ColumnType::real)
    return node(values.dtype() == Dtype::float32 ? "f" : "g", share_with_arrow(values));
  if (column.type == ColumnType::integer) return node(column.is_unsigned ? "L" : "l", share_with_arrow(values));
  const std::span<const Index> whole = values.values<Index>();
  if (column.type == ColumnType::boolean) {
    return node("b", arrow_bitmap(values.rows(), [&](Index row) { return whole[row] != 0; }));
  }
  if (column.type == ColumnType::category) {
    ArrowNode codes = node("i", divided_to_int32(whole, 1));
    codes.dictionary = std::make_shared<const ArrowNode>(text_node(column.texts));
    return codes;
  }
  if (column.time_kind == TimeKind::date) return node("tdD", divided_to_int32(whole, 86'400 * column.ticks_per_second));
  const char unit = column.ticks_per_second == 1'000'000 ? 'u' : 'n';
  if (column.time_kind == TimeKind::duration) return node(fmt::format("tD{}", unit), share_with_arrow(values));
  return node(fmt::format("ts{}:{}", unit, column.time_kind == TimeKind::utc_instant ? "UTC" : ""),
              share_with_arrow(values));
}

}  // namespace

Table table_from_arrow(ArrowArrayStream* stream, std::string source) {
  std::vector<ArrowPart> parts;
  parts.push_back({ArrowHandle(stream)});
  return Table(store_arrow(std::move(parts), std::move(source)));
}

void columns_to_arrow(const std::vector<Column>& columns, ArrowArrayStream* out) {
  ArrowNode batch{"", "+s", 0, {nullptr}};
  for (const Column& column : columns) {
    ArrowNode& node = batch.children.emplace_back(values_node(column));
    node.name = column.name;
    batch.length = batch.children.front().length;
    if (node.length != batch.length || (!column.is_missing.empty() && std::ssize(column.is_missing) != node.length)) {
      fail<ShapeError>("columns_to_arrow: {} does not have {}", in_quotes(column.name), counted(batch.length, "row"));
    }
    if (column.is_missing.empty()) continue;
    node.buffers[0] = arrow_bitmap(node.length, [&](Index row) { return column.is_missing[row] == 0; });
  }
  export_arrow(std::move(batch), out);
}

}  // namespace tandem
