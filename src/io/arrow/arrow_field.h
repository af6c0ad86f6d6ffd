#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/arrow/arrow_values.h"

namespace tandem {

class ArrowDictionary;

// A field's values in all of its batches. It is one column or, if it holds lists of a fixed size, one for each item.
class ArrowField {
 public:
  // `place` starts each message, as in "the frame, column 2 ('mass')".
  ArrowField(const ArrowSchema& schema, std::string place);

  // Adds a batch, which must outlive the field. `parent` is the struct that holds `array`, if there is one.
  void append(const ArrowArray& array, const ArrowArray* parent);

  std::optional<Index> list_size() const { return list_size_; }
  bool fits_float32() const { return type_ && type_->fits_float32(); }
  std::optional<ColumnType> column_type() const;

  // These throw DtypeError if no column can hold the field's type.
  Cell cell(Index row, Index item) const;
  std::string text(Index row, Index item) const;
  void read_numbers(const FileRows& rows, Index item, NumberBlock out, Index stride) const;

 private:
  struct Chunk {
    Index first_row, end_row;
    Index shift;         // What takes a row to its position among the field's own elements.
    Index list_offset;   // What then takes that to the position of its list among the items.
    ArrowValues values;  // The items of lists, and the codes of a dictionary.
    ArrowValidity parents = {}, lists = {};
    std::shared_ptr<const ArrowDictionary> dictionary = {};

    bool lacks(Index row) const { return parents.is_null(row - first_row) || lists.is_null(row + shift); }
  };

  const Chunk& chunk_of(Index row) const;
  Index position(const Chunk& chunk, Index row, Index item) const {
    return (row + chunk.shift + chunk.list_offset) * list_size_.value_or(1) + item;
  }
  // The cell's position in the chunk's dictionary, unless it is null.
  std::optional<Index> code_at(const Chunk& chunk, Index row, Index item) const;
  void require_layout(bool is_sound) const;

  std::string place_;
  std::string format_;
  std::optional<ArrowType> type_;   // Of the values, the items or the dictionary. Absent if they cannot be read.
  std::optional<ArrowType> codes_;  // Of a dictionary's indices.
  std::optional<Index> list_size_;
  std::vector<Chunk> chunks_;
};

}  // namespace tandem
