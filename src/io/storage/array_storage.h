#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/cells/time_cells.h"
#include "io/storage/storage.h"

// Tables whose cells lie at fixed places in binary data.

namespace tandem {

struct ElementType {
  // NumPy's letters: 'f'loat, 'i'nteger, 'u'nsigned, 'b'oolean, 'M' and 'm' times, 'S' bytes, 'U' UTF-32.
  // And for FITS: 'L'ogical, which is T or F, and 'C' bytes that end at the first zero.
  char kind = 'f';
  Index size = 8;  // In bytes.
  bool is_big_endian = false;
  TickUnit unit = {};  // For a time.

  bool operator==(const ElementType&) const = default;
  bool is_supported() const;
  // "uint8", "float32"
  std::string name() const;
};

struct ArrayColumn {
  ElementType type;
  Index offset = 0;  // The byte at which the column's first cell starts.
};

// FITS's TSCAL, TZERO and TNULL: a stored x means scale * x + zero, unless x is the null, which marks a missing value.
struct Calibration {
  double scale = 1, zero = 0;
  std::optional<Index> null = {};

  bool operator==(const Calibration&) const = default;
};

struct ArrayLayout {
  Index rows = 0;
  Index row_stride = 0;
  std::vector<ArrayColumn> columns;
  std::vector<std::pair<Index, Calibration>> calibrations;  // By rising column.
  bool is_untyped = false;  // The array is all strings, which may stand for anything, as a text file's fields do.
};

double number_at(const char* cell, ElementType type);

// Adds a record's field at the offset `layout.row_stride`, as one column or as "name_0", "name_1" and so on.
void add_field(const Bytes& file, const std::string& name, ElementType type, Index count, ArrayLayout& layout,
               std::vector<std::string>& names);

// The product of sizes that a file's header gives. Throws if no file could be so large.
Index claimed_product(Index a, Index b, const Bytes& data);
// Throws unless the file has a header's `length` bytes.
void require_header(const Bytes& file, std::size_t length);
// Throws unless `data` is as long as its header says.
void require_length(const Bytes& data, Index claimed);

// The caller has checked that `data` holds every cell.
std::unique_ptr<TableStorage> store_array(Bytes data, ArrayLayout layout);

// An array of one type, with a row for each step of its first dimension and the rest flattened in C's order.
std::unique_ptr<TableStorage> store_dense_array(Bytes data, ElementType type, const std::vector<Index>& shape,
                                                bool is_fortran_order = false);

// The cells of a matrix, which are shared if it is on the CPU.
std::unique_ptr<TableStorage> store_matrix(const std::string& source, const Matrix& matrix);

}  // namespace tandem
