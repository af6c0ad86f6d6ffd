// Well-known formats that are no table to Tandem. No signature here can start a text table.

#include <array>
#include <nlohmann/json.hpp>

#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/formats.h"
#include "io/formats/file_format.h"
#include "io/formats/safetensors.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

using namespace std::string_view_literals;

struct ForeignFormat {
  std::string_view description, remedy;
};

std::optional<ForeignFormat> by_signature(std::string_view bytes) {
  constexpr std::string_view as_pixels = "give its folder, or save the pixels of all images as one .npy array";
  constexpr ForeignFormat pickle{"a Python pickle", "save the table as CSV or .npy"};
  constexpr ForeignFormat tiff{"a TIFF image", as_pixels};
  constexpr ForeignFormat pdf{"a PDF document", "copy its table into a CSV file"};
  constexpr ForeignFormat netcdf{"a netCDF file",
                                 "convert it, as with xarray.open_dataset(FILE).to_dataframe().to_csv(NEW)"};
  constexpr ForeignFormat spss{"an SPSS file", "convert it, as with pandas.read_spss(FILE).to_csv(NEW)"};
  constexpr ForeignFormat stata{"a Stata file", "convert it, as with pandas.read_stata(FILE).to_csv(NEW)"};
  constexpr ForeignFormat sas{"a SAS file", "convert it, as with pandas.read_sas(FILE).to_csv(NEW)"};
  constexpr ForeignFormat r_data{"one of R's .RData files", "load it in R, and save the table with write.csv"};
  constexpr ForeignFormat pcd{"a PCD point cloud", "convert it to PLY, as with pcl_pcd2ply"};
  static constexpr auto formats = std::to_array<std::pair<std::string_view, ForeignFormat>>({
      {"SQLite format 3\0"sv, {"an SQLite database", "export the table with sqlite3 -csv -header"}},
      {"\x80\x04\x95", pickle},
      {"\x80\x05\x95", pickle},
      {"\xfd\x37zXZ", {"packed with xz", "pipe it in with xz -dc FILE | tandem ... -"}},
      {"\x28\xb5\x2f\xfd", {"packed with zstd", "pipe it in with zstd -dc FILE | tandem ... -"}},
      {"\x1f\x9d", {"packed with compress (.Z)", "pipe it in with gzip -dc FILE | tandem ... -"}},
      {"7z\xbc\xaf\x27\x1c", {"a 7z archive", "unpack it first"}},
      {"# Created by Octave", {"one of Octave's text files", "save it with save -v7"}},
      {"encog,BasicNetwork,", {"one of Encog's networks", "give it as a model"}},
      {"\x89PNG\r\n", {"a PNG image", as_pixels}},
      {"\xff\xd8\xff", {"a JPEG image", as_pixels}},
      {"II*\0"sv, tiff},
      {"MM\0*"sv, tiff},
      {"II+\0\x08\0"sv, tiff},
      {"MM\0+\0\x08"sv, tiff},
      {"%PDF-1.", pdf},
      {"%PDF-2.", pdf},
      {"CDF\1", netcdf},
      {"CDF\2", netcdf},
      {"CDF\5", netcdf},
      {"$FL2@(#)", spss},
      {"$FL3@(#)", spss},
      {"<stata_dta>", stata},
      {"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60"sv, sas},
      {"HEADER RECORD*******LIB", sas},
      {"X\n\0\0\0"sv, {"one of R's .rds files", "convert it in R with write.csv(readRDS(FILE), NEW)"}},
      {"RDX2\nX\n\0"sv, r_data},
      {"RDX3\nX\n\0"sv, r_data},
      {"# .PCD v", pcd},
  });
  for (const auto& [signature, format] : formats) {
    if (bytes.starts_with(signature)) return format;
  }
  if (bytes.size() < 10) return std::nullopt;
  if (bytes.starts_with("BZh") && bytes.substr(4).starts_with("1AY&SY")) {
    return ForeignFormat{"packed with bzip2", "pipe it in with bzip2 -dc FILE | tandem ... -"};
  }
  // Before version 13, Stata wrote its release, its byte order, and a type of 1.
  if (bytes[0] >= 104 && bytes[0] <= 115 && (bytes[1] == 1 || bytes[1] == 2) && bytes[2] == 1) return stata;
  Lines lines(bytes.substr(0, 4096));
  if (lines.next().value_or("").starts_with("VERSION ") && lines.next().value_or("").starts_with("FIELDS ") &&
      lines.next().value_or("").starts_with("SIZE ")) {
    return pcd;
  }
  return std::nullopt;
}

// Version 4 has no signature. It starts with five words: the first has 1 for its thousands if the file is big-endian, and
// the last two are a flag and the length of the name that follows.
bool is_mat_of_version_4(std::string_view bytes, bool is_big_endian) {
  constexpr std::size_t name_start = 20;
  if (bytes.size() <= name_start) return false;
  const auto word = [&](std::size_t index) { return number_at(&bytes[4 * index], {'u', 4, is_big_endian}); };
  const std::string_view name = bytes.substr(name_start, static_cast<std::size_t>(word(4)));
  const double type = word(0) - (is_big_endian ? 1000 : 0);
  return type >= 0 && type < 60 && word(3) <= 1 && name.size() > 1 && name.find('\0') == name.size() - 1;
}

// One value, or a value on each line.
bool is_json(std::string_view text) {
  if (!text.starts_with('{') && !text.starts_with('[')) return false;
  const std::string_view line = text.substr(0, next_line(text, 0));
  return (line.find_first_of(",:") != std::string_view::npos && nlohmann::json::accept(line)) ||
         nlohmann::json::accept(text);
}

bool is_html(std::string_view text) {
  return std::ranges::any_of(
      std::array{"<!doctype html"sv, "<html>"sv, "<html "sv, "<table>"sv, "<table "sv},
      [&](std::string_view tag) { return equal_ignoring_case(text.substr(0, tag.size()), tag); });
}

ForeignFormat kind_of_safetensors(std::string_view bytes) {
  const auto is = [&](std::string_view kind) {
    return has_metadata(bytes, "format", "tandem") && has_metadata(bytes, "kind", kind);
  };
  if (is("model")) return {"a saved model", "give it first to tandem predict, and the table after it"};
  if (is("index")) return {"a saved index", "give it first to tandem neighbors, and the queries after it"};
  if (is("clusters")) return {"a file of saved clusters", "give it first to tandem predict, and the table after it"};
  if (is("checkpoint")) return {"a training's checkpoint", "give it to tandem train with --resume"};
  return {"a safetensors file", "save the tensor as .npy"};
}

std::optional<ForeignFormat> foreign_format_of(const Bytes& file) {
  const std::string_view bytes = file.view;
  if (detect_format(bytes) == FileFormat::safetensors) return kind_of_safetensors(bytes);
  if (is_mat_of_version_4(bytes, false) || is_mat_of_version_4(bytes, true)) {
    return ForeignFormat{"a MATLAB file of version 4", "save it with save -v7"};
  }
  if (bytes.size() >= 512 && bytes.substr(257).starts_with("ustar") && bytes[99] == '\0') {
    return ForeignFormat{"a tar archive", "unpack it first"};
  }
  const std::string_view text = without_spaces(without_byte_order_mark(file).view);
  if (is_json(text)) return ForeignFormat{"JSON", "convert it, as with pandas.read_json(FILE).to_csv(NEW)"};
  if (is_html(text)) {
    return ForeignFormat{"an HTML page", "download the data themselves, or take its table with pandas.read_html(FILE)"};
  }
  return by_signature(bytes);
}

}  // namespace

void refuse_foreign_format(const Bytes& bytes) {
  if (const std::optional<ForeignFormat> format = foreign_format_of(bytes)) {
    fail<DataError>("{} is {}, which Tandem does not read as a table; {}", bytes.source, format->description,
                    format->remedy);
  }
}

}  // namespace tandem
