#include "options/data_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "tandem/core/error.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/images.h"

namespace tandem::cli {
namespace {

char parse_character(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() != 1) throw OptionError(fmt::format("'{}' is not one character, 'tab' or 'space'", text));
  return text[0];
}

bool parse_yes_or_no(const std::string& text) {
  if (text != "yes" && text != "no") throw OptionError(fmt::format("'{}' is neither yes nor no", text));
  return text == "yes";
}

}  // namespace

void DataOptions::declare(Parser& parser) {
  given = parser.given();
  parser.section(section);
  parser.option("--columns COLUMNS", "The features, such as a,b,3:9 (default: all other columns)", choice.columns);
  parser.option("--ignore COLUMNS", "The columns to leave out, such as id,3:9", choice.ignore);
  parser.option("--keep COLUMNS", "Columns to copy into the results; features only if --columns names them",
                choice.keep);
  parser.option("--categorical COLUMNS", "The features that are categories; a network finds text itself", categorical);
  parser.option("--rows A:B", "Use only rows A to B, without B, of the first table", rows);
  parser.option("--where COLUMN=VALUE", "Use only the rows with this value; may be repeated",
                [this](const std::string& condition) { where.push_back(condition); });

  parser.section("Data in text files");
  parser.option("--encoding NAME", "The encoding, such as windows-1252 or utf-16 (default: UTF-8)", text.encoding);
  parser.option("--delimiter CHARACTER", "What separates cells: a character, tab or space (default: detected)",
                text.delimiter, parse_character);
  parser.option("--decimal MARK", "The decimal mark: a point or a comma (default: detected)", text.decimal,
                parse_character);
  parser.option("--header yes|no", "Whether the first line names the columns (default: detected)", text.header,
                parse_yes_or_no);
  parser.option("--names NAMES", "A name for each column, in place of the file's", text.names);

  parser.section("Images");
  parser.option("--shape H,W,C", "Each row is an image of this size (default: the file's or the network's)", shape,
                parse_image_shape);
  parser.option("--pixel-order ORDER",
                "The axes of a row's image, slowest first: hwc, chw or cwh (default: the model's; chw for a .mat "
                "matrix; otherwise hwc)",
                pixel_order, parse_pixel_order);
}

std::vector<std::string> DataOptions::categorical_among(const Table& table, const Table& features) const {
  std::vector<std::string> ranges;
  for (const Index col : find_columns(table, categorical)) {
    const Index place = std::ranges::find(features.file_columns(), col) - features.file_columns().begin();
    if (place == features.cols()) throw OptionError(fmt::format("--categorical: column {} is not a feature", col));
    ranges.push_back(fmt::format("{}:{}", place, place + 1));
  }
  return ranges;
}

void DataOptions::check_shape(const Table& features) const {
  if (!shape || shape->size() == features.cols()) return;
  throw ShapeError(fmt::format("{} has {} features, but an image of {} has {}", features.source(), features.cols(),
                               to_string(*shape), shape->size()));
}

void DataOptions::check_pixel_order(bool is_planar) const {
  if (pixel_order == (is_planar ? PixelOrder::chw : PixelOrder::hwc)) return;
  given.refuse({"--pixel-order"}, "is for networks with convolutions; nothing here depends on the order");
}

void DataOptions::check_text_options(const std::vector<Table>& tables, bool has_labels) const {
  if (tables.empty()) given.refuse({"--names"}, "is for a table, and this command reads none");
  if (std::ranges::any_of(tables, takes_delimiter)) return;
  const std::string reason = "is for a text table, and this command reads none";
  given.refuse({"--delimiter", "--header"}, reason);
  if (has_labels) return;
  given.refuse({"--decimal"}, reason);
  if (std::ranges::none_of(tables, takes_encoding)) given.refuse({"--encoding"}, reason);
}

void DataOptions::refuse_all(const std::string& reason) const {
  given.refuse({"--columns", "--ignore", "--keep", "--categorical", "--rows", "--where", "--shape", "--pixel-order",
                "--encoding", "--delimiter", "--decimal", "--header", "--names"},
               reason);
}

}  // namespace tandem::cli
