#include "options/data_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "process/ranks.h"
#include "tandem/core/error.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"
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

TableShare read_with_notes(const std::filesystem::path& path, const TextOptions& options, const Console& console) {
  TableShare share(path, options, ranks());
  for (const std::string& note : share.own().notes())
    console.note(share.own().source() + ": " + note, is_path_per_rank(path));
  return share;
}

}  // namespace

void DataOptions::declare(Parser& parser) {
  given = parser.given();
  parser.section("Choosing data (a column is a name, a number from 0, or a range A:B without B)");
  parser.option("--columns", "COLUMNS", "The features, such as a,b,3:9 (default: all others)", choice.columns);
  parser.option("--ignore", "COLUMNS", "Columns to leave out", choice.ignore);
  parser.option("--keep", "COLUMNS", "Copied as text to a table of results; features only if --columns names them",
                choice.keep);
  parser.option("--categorical", "COLUMNS", "Features that are categories; a network takes text as such untold",
                categorical);
  parser.option("--rows", "A:B", "Only these rows of the first table", rows);
  parser.option("--where", "COLUMN=VALUE", "Only the rows with this value; may be repeated",
                [this](const std::string& condition) { where.push_back(condition); });
  parser.option("--shape", "H,W,C", "Each row is an image of this size (default: as the file or the net has it)", shape,
                parse_image_shape);
  parser.option("--pixel-order", "ORDER",
                "hwc, chw or cwh, slowest axis first (default: the model's; chw for a .mat matrix; else hwc)",
                pixel_order, parse_pixel_order);

  parser.section("Text tables (all but the encoding are detected)");
  parser.option("--encoding", "NAME", "Such as windows-1252 or utf-16 (default: UTF-8)", text.encoding);
  parser.option("--delimiter", "CHARACTER", "A character, tab or space", text.delimiter, parse_character);
  parser.option("--decimal", "MARK", "A point or a comma", text.decimal, parse_character);
  parser.option("--header", "yes|no", "Whether the first line has the names", text.header, parse_yes_or_no);
  parser.option("--names", "NAMES", "A name for each column, in place of the file's", text.names);
}

TableShare DataOptions::read(const std::filesystem::path& path, const Console& console) const {
  return read_with_notes(path, text, console).choose(rows, where);
}

TableShare DataOptions::read_other(const std::filesystem::path& path, const std::string& range, const Console& console,
                                   std::vector<std::string> conditions) const {
  const TableShare share = read_with_notes(path, text, console);
  std::ranges::copy_if(where, std::back_inserter(conditions), [&](const std::string& condition) {
    return has_column(share.own(), condition.substr(0, condition.find('=')));
  });
  return share.choose(range, conditions);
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
  const auto has_format = [&](std::string_view part) {
    return std::ranges::any_of(tables,
                               [&](const Table& table) { return table.format().find(part) != std::string::npos; });
  };
  if (tables.empty()) given.refuse({"--names"}, "is for a table, and this command reads none");
  if (std::ranges::any_of(tables, [](const Table& table) { return table.format().starts_with("text"); })) return;
  const std::string reason = "is for a text table, and this command reads none";
  given.refuse({"--delimiter", "--header"}, reason);
  if (has_labels) return;
  given.refuse({"--decimal"}, reason);
  if (!has_format("LIBSVM") && !has_format("NERV") && !has_format("ascii")) given.refuse({"--encoding"}, reason);
}

void DataOptions::refuse_all(const std::string& reason) const {
  given.refuse({"--columns", "--ignore", "--keep", "--categorical", "--rows", "--where", "--shape", "--pixel-order",
                "--encoding", "--delimiter", "--decimal", "--header", "--names"},
               reason);
}

std::vector<std::string> present_in(const Table& table, std::vector<std::string> columns) {
  std::erase_if(columns, [&](const std::string& column) { return !has_column(table, column); });
  return columns;
}

std::vector<std::string> column_names(const ColumnKeys& keys) {
  std::vector<std::string> names = keys.names;
  names.resize(keys.positions.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = std::to_string(keys.positions[i]);
  }
  return names;
}

}  // namespace tandem::cli
