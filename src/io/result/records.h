#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/threads.h"
#include "io/result/typed_columns.h"
#include "tandem/core/internal/output_file.h"

// Rows of a fixed width, as FITS and PLY store them.

namespace tandem {

template <std::endian order, class T>
void store_value(char* out, T value) {
  auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  if constexpr (order != std::endian::native) std::ranges::reverse(bytes);
  std::memcpy(out, bytes.data(), sizeof(T));
}

// Writes a block as records. `offsets` has each column's place in a record, and then the record's size.
// encode(number, column, out) stores the rows of one column, a record apart, over bytes that are zero.
template <class Encode>
void write_records(OutputFile& file, const TypedColumns& columns, std::span<const Matrix> block,
                   const std::vector<Index>& offsets, const Encode& encode) {
  const Index task_rows = rows_per_task(offsets.back() / 4);
  const Index step = 64 * task_rows;  // Bounds the bytes in memory.
  for (Index first = 0; first < block[0].rows(); first += step) {
    const Index count = std::min(step, block[0].rows() - first);
    std::string bytes(count * offsets.back(), '\0');
    parallel_blocks(count, task_rows, [&](Index begin, Index end) {
      const std::vector<Column> own = columns.gather(block, first + begin, first + end);
      for (std::size_t i = 0; i < own.size(); ++i) encode(i, own[i], &bytes[begin * offsets.back() + offsets[i]]);
    });
    file.write(bytes);
  }
}

}  // namespace tandem
