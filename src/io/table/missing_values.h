#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/cells/cell.h"

namespace tandem {

// The position of a column that is given by its name or its number. It is negative if there is no such name.
Index position_named(const std::vector<std::string>& names, const std::string& column);

// The values that the user says are missing, as Table::with_missing_values() describes them. Columns are the file's.
class MissingValues {
 public:
  MissingValues(std::vector<std::string> given, const std::vector<std::string>& names);

  const std::vector<std::string>& given() const { return given_; }

  // Makes a cell null if it is one of the values.
  void blank_out(Cell& cell, Index col) const;

  // Puts NaN for the values in rows of numbers from these `columns`.
  template <class T>
  void blank_out(std::span<T> numbers, const std::vector<Index>& columns) const {
    for (std::size_t at = 0; at < columns.size(); ++at) {
      for (const Value& value : values_) {
        if (!value.applies_to(columns[at])) continue;
        for (std::size_t i = at; i < numbers.size(); i += columns.size()) {
          if (value.equals(numbers[i])) numbers[i] = static_cast<T>(not_a_number);
        }
      }
    }
  }

 private:
  struct Value {
    std::optional<Index> col;  // Absent for every column.
    std::string text;
    double number = not_a_number;
    double rounded = not_a_number;  // The number as a column of float32 holds it, if it has a fraction.

    bool applies_to(Index other) const { return col.value_or(other) == other; }
    bool equals(double other) const { return other == number || other == rounded; }
  };

  std::vector<std::string> given_;
  std::vector<Value> values_;
};

}  // namespace tandem
