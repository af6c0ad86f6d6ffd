#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "console.h"
#include "tandem/io/choose.h"
#include "tandem/io/share.h"
#include "tandem/model/images.h"

namespace tandem::cli {

// Which rows and columns of which files.
struct DataOptions {
  TextOptions text;
  ColumnChoice choice;
  std::string rows;
  std::vector<std::string> where;
  std::vector<std::string> categorical;
  std::optional<ImageShape> shape;
  std::optional<PixelOrder> pixel_order;

  void declare(Parser& parser);

  // The command's first table, with its chosen rows and all of its columns.
  TableShare read(const std::filesystem::path& path, const Console& console) const;
  // A further table: --rows does not apply to it, and --where only if it has the column.
  TableShare read_other(const std::filesystem::path& path, const std::string& range, const Console& console) const;

  // The options number columns in the whole table, and the library takes these among the features.
  std::vector<std::string> categorical_among(const Table& table, const Table& features) const;
  // Throws unless the features make an image of the shape, if one was given.
  void check_shape(const Table& features) const;
};

// Those of `columns` that the table has.
std::vector<std::string> present_in(const Table& table, std::vector<std::string> columns);

// The columns' names or, if they have none, their numbers.
std::vector<std::string> column_names(const ColumnKeys& keys);

}  // namespace tandem::cli
