#include "io/table/distinct.h"

#include <bit>
#include <unordered_map>

#include "io/bytes/text.h"
#include "io/table.h"

namespace tandem {
namespace {

// Gives each distinct cell the next code.
class Dictionary {
 public:
  std::int32_t code_of(const Cell& cell, Index row, Index count = 1) {
    const auto next = static_cast<std::int32_t>(values.size());
    std::int32_t code = 0;
    if (cell.kind == CellKind::integer && cell.whole >= 0 && cell.whole < std::ssize(small_integers_)) {
      std::int32_t& known = small_integers_[cell.whole];  // Labels are mostly these, and need no hashing.
      if (known == 0) known = next + 1;
      code = known - 1;
    } else {
      key_.assign(1, static_cast<char>(cell.kind));
      if (cell.text.empty()) {
        const std::array<std::int64_t, 3> fields = {std::bit_cast<std::int64_t>(cell.number), cell.whole,
                                                    cell.nanoseconds};
        if (cell.kind != CellKind::null) key_.append(reinterpret_cast<const char*>(fields.data()), sizeof(fields));
      } else if (cell.kind != CellKind::null) {
        key_ += cell.text;
      }
      code = codes_.try_emplace(key_, next).first->second;
    }
    if (code == next) {
      values.push_back({std::string(cell.text), cell, row});
      values.back().cell.text = {};
    }
    values[code].count += count;
    return code;
  }

  std::vector<DistinctValue> values;

 private:
  std::array<std::int32_t, 256> small_integers_{};  // Each code plus one, or 0.
  std::unordered_map<std::string, std::int32_t> codes_;
  std::string key_;
};

}  // namespace

DistinctValues distinct_values(const Table& column) {
  if (column.rows() > INT32_MAX) fail<ShapeError>("{} has too many rows for labels or categories", column.source());
  const Index block = std::max<Index>(8192, ceil_div(column.rows(), 64));
  std::vector<std::vector<DistinctValue>> parts(ceil_div(column.rows(), block));
  std::vector<std::int32_t> codes(column.rows());
  // A name such as +3 or 1,000 is the text that its source declares, not the integer that it spells.
  const bool is_text = storage_of(column).declared_type(column.file_columns()[0]) >= ColumnType::category;
  const auto code_in = [&](Dictionary& dictionary, Cell cell, Index row, Index count) {
    if (is_text && cell.kind == CellKind::integer && !cell.text.empty() && !is_digit(cell.text[0]))
      cell.kind = CellKind::digits;
    return dictionary.code_of(cell, row, count);
  };
  // The usual labels can be read as numbers, which is many times as fast.
  const Tally* const known =
      missing_values_of(column) == nullptr ? storage_of(column).known_tally({}, column.file_columns()[0]) : nullptr;
  const bool has_small_integers =
      known != nullptr && known->kinds == kinds_of(CellKind::integer) && std::max(-known->min, known->max) < 0x1p53;
  read_in_blocks(column, block, [&](Index first, Index last) {
    Dictionary own;
    if (has_small_integers) {
      const Matrix numbers = column.read_or_nan(first, last);
      for (Index row = first; const double number : numbers.values<double>()) {
        codes[row] = own.code_of(integer_cell(static_cast<std::int64_t>(number)), row);
        ++row;
      }
    } else {
      CellReader reader(column, /*is_exact=*/true);
      for (Index row = first; row < last; ++row) codes[row] = code_in(own, reader.read(row)[0], row, 1);
    }
    parts[first / block] = std::move(own.values);
  });
  Dictionary all;
  for (Index first = 0; const std::vector<DistinctValue>& part : parts) {
    std::vector<std::int32_t> shared;
    for (const DistinctValue& value : part) {
      Cell cell = value.cell;
      cell.text = value.text;
      shared.push_back(code_in(all, cell, value.first_row, value.count));
    }
    for (const Index last = std::min(column.rows(), first + block); first < last; ++first)
      codes[first] = shared[codes[first]];
  }
  for (DistinctValue& value : all.values) {
    const bool is_unwritten =
        value.text.empty() && is_among(value.cell.kind, number_kinds | kinds_of(CellKind::infinite));
    if (is_unwritten)
      value.text = value.cell.kind == CellKind::real ? column.text(value.first_row, 0) : cell_text(value.cell);
    if (!is_utf8(value.text)) column.text(value.first_row, 0);  // Throws, with the remedy.
  }
  return {std::move(all.values), std::move(codes)};
}

}  // namespace tandem
