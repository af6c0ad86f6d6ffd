#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/storage.h"

// Tables whose cells lie at fixed places in binary data.

namespace tandem {

struct ElementType {
  char kind = 'f';  // NumPy's letters: 'f'loat, 'i'nteger, 'u'nsigned, 'b'oolean, 'S' bytes, 'U' UTF-32.
  Index size = 8;   // In bytes.
  bool is_big_endian = false;

  bool operator==(const ElementType&) const = default;
  bool is_supported() const;
  // "uint8", "float32"
  std::string name() const;
};

struct ArrayColumn {
  ElementType type;
  Index offset = 0;  // Of its cell in the first row.
};

struct ArrayLayout {
  Index rows = 0;
  Index row_stride = 0;
  std::vector<ArrayColumn> columns;
};

// The product of sizes that a file's header gives. Throws if no file could be so large.
Index claimed_product(Index a, Index b, const Bytes& data);
// Throws unless `data` is as long as its header says.
void require_length(const Bytes& data, Index claimed);

// The caller has checked that `data` holds every cell.
std::unique_ptr<Table::Storage> store_array(Bytes data, ArrayLayout layout);

// An array of one type, with a row for each step of its first dimension and the rest flattened in C's order.
std::unique_ptr<Table::Storage> store_dense_array(Bytes data, ElementType type, const std::vector<Index>& shape,
                                                  bool is_fortran_order = false);

}  // namespace tandem
