#pragma once

#include <optional>
#include <string>
#include <vector>

#include "options/parser.h"
#include "tandem/io/choose.h"
#include "tandem/model/images.h"

namespace tandem::cli {

// How a command reads its tables, and which rows and columns it takes.
struct DataOptions {
  static constexpr const char* section = "Data (a column is a name, a number from 0, or a range A:B without B)";

  TextOptions text;
  ColumnChoice choice;
  std::string rows;
  std::vector<std::string> where;
  std::vector<std::string> categorical;
  std::optional<ImageShape> shape;
  std::optional<PixelOrder> pixel_order;
  GivenOptions given;

  void declare(Parser& parser);

  // The --categorical columns, which the user numbers in the whole table, as the library takes them: among the features.
  std::vector<std::string> categorical_among(const Table& table, const Table& features) const;
  // Throws if --shape was given and the features do not make an image of that size.
  void check_shape(const Table& features) const;
  // For a job that does not depend on the order of the pixels: throws if --pixel-order differs from the file's own.
  void check_pixel_order(bool is_planar) const;
  // Throws for an option on text that applies to none of the command's tables, nor to its file of labels.
  void check_text_options(const std::vector<Table>& tables, bool has_labels = false) const;
  // For a file that is no table: throws if any option of this struct was given.
  void refuse_all(const std::string& reason) const;
};

}  // namespace tandem::cli
