#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tandem/io/internal/arrow_node.h"

// Formats such as Parquet, which Tandem recognises itself but leaves to their own libraries. The Python package has those.

namespace tandem {

struct LibraryFormat {
  std::string_view key;          // Such as "parquet".
  std::string_view description;  // Such as "a Parquet file".
};

struct LibraryFile {
  LibraryFormat format;
  std::string source;
  std::string_view content;
  std::shared_ptr<const void> owner;
};

// What a library has read, in one of three forms. None of it lies in the file's own bytes.
struct LibraryColumns {
  std::vector<ArrowPart> parts;
  std::vector<std::string> features = {};  // The default features. If it is empty, they are all but the `index`.
  std::vector<std::string> index = {};
  std::vector<std::string> notes = {};
  UnitsByName units = {};
};
struct LibraryArray {
  std::shared_ptr<const void> values;  // In C's order, and in this machine's order of bytes.
  char kind = 'f';                     // NumPy's letter.
  Index item_bytes = 8;
  std::vector<Index> shape = {};
};
struct LibrarySheet {
  std::string csv;
};
using LibraryTable = std::variant<LibraryColumns, LibraryArray, LibrarySheet>;

struct LibraryImages {
  LibraryArray pixels;
  std::vector<std::string> labels, files;  // There are no labels if the folder has no subfolders.
};

struct LibraryArrayNames {
  std::vector<std::string> names;
  std::optional<std::string> whole;  // The table that holds all of the file's arrays, if there is one.
};

// Each call returns the next bytes of the file, if there are any yet.
class ParquetEncoder {
 public:
  virtual ~ParquetEncoder() = default;
  virtual std::string add(ArrowHandle<ArrowArrayStream> rows) = 0;
  virtual std::string finish() = 0;
};

// A library's failure is a DataError that names the file.
class FormatLibraries {
 public:
  virtual ~FormatLibraries() = default;
  virtual bool has(const LibraryFormat& format) const = 0;
  // For an HDF5 file.
  virtual LibraryArrayNames list_arrays(const LibraryFile& file) const = 0;
  // An empty `variable` means the file's only table. A sheet's numbers are written with the mark `decimal`.
  virtual LibraryTable read(const LibraryFile& file, const std::string& variable, char decimal) const = 0;
  // Grey images become colour, and opaque ones get an alpha channel, where that gives `least_channels`.
  virtual LibraryImages read_images(const std::filesystem::path& folder, Index least_channels) const = 0;
  virtual std::unique_ptr<ParquetEncoder> parquet_encoder(const std::string& name) const = 0;
};

// `libraries` must last as long as the process.
void set_format_libraries(const FormatLibraries* libraries);

// Throws a FileError with the line that installs the format's library, if it is absent. `action` starts that message.
const FormatLibraries& libraries_for(const LibraryFormat& format, const std::string& action);

constexpr LibraryFormat parquet_format{"parquet", "a Parquet file"};
constexpr LibraryFormat image_folder_format{"images", "a folder of images"};

}  // namespace tandem
