#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "output/console.h"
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
  GivenOptions given;

  void declare(Parser& parser);

  // The command's first table, with its chosen rows and all of its columns.
  TableShare read(const std::filesystem::path& path, const Console& console) const;
  // A further table: --rows does not apply to it, and --where only if it has the column. `range` and `conditions` are its own.
  TableShare read_other(const std::filesystem::path& path, const std::string& range, const Console& console,
                        std::vector<std::string> conditions = {}) const;

  // The options number columns in the whole table, and the library takes these among the features.
  std::vector<std::string> categorical_among(const Table& table, const Table& features) const;
  // Throws unless the features make an image of the shape, if one was given.
  void check_shape(const Table& features) const;
  // For a command to which the order of the pixels is nothing: throws if any but the usual one was given.
  void check_pixel_order(bool is_planar) const;
  // Throws for an option on text that applies to none of the command's tables, nor to its file of labels.
  void check_text_options(const std::vector<Table>& tables, bool has_labels = false) const;
  // For a file that is no table: throws if any of these options was given.
  void refuse_all(const std::string& reason) const;
};

// Those of `columns` that the table has.
std::vector<std::string> present_in(const Table& table, std::vector<std::string> columns);

// The columns' names or, if they have none, their numbers.
std::vector<std::string> column_names(const ColumnKeys& keys);

}  // namespace tandem::cli
