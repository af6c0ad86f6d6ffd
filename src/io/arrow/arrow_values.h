#pragma once

#include <string>

#include "io/arrow/arrow_type.h"
#include "io/storage/storage.h"
#include "tandem/io/arrow_abi.h"

namespace tandem {

// Which of an array's elements are not null. Positions count from the array's offset.
class ArrowValidity {
 public:
  ArrowValidity() = default;
  explicit ArrowValidity(const ArrowArray& array);

  bool has_nulls() const { return bits_ != nullptr; }
  bool is_null(Index at) const { return has_nulls() && (bits_[(offset_ + at) >> 3] >> ((offset_ + at) & 7) & 1) == 0; }

 private:
  const std::uint8_t* bits_ = nullptr;
  Index offset_ = 0;
};

// The elements of an array of a scalar type, which must outlive this view. Positions count from the array's offset.
class ArrowValues {
 public:
  ArrowValues(const ArrowType& type, const ArrowArray& array) : type_(type), array_(&array), validity_(array) {}

  Index length() const { return array_->length; }
  // Whether the two have the same elements in the same memory.
  bool is_same(const ArrowValues& other) const;

  // Only a text's cell has a text, and only a whole decimal's is of the kind `digits`.
  Cell cell(Index at) const;
  std::string text(Index at) const;
  // Writes the elements at `first + step * rows[i]` to `out[stride * i]`, with NaN for a null or a text.
  void read_numbers(Index first, Index step, const FileRows& rows, NumberBlock out, Index stride) const;

 private:
  const char* bytes_at(Index at) const;
  std::string_view text_at(Index at) const;
  Cell decimal_cell(Index at) const;

  ArrowType type_;
  const ArrowArray* array_;
  ArrowValidity validity_;
};

}  // namespace tandem
