// Stores what one of the FormatLibraries has read.

#include <numeric>

#include "io/arrow/arrow_storage.h"
#include "io/formats.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

const FormatLibraries& libraries_to_read(const Bytes& bytes, const LibraryFormat& format) {
  return libraries_for(format, fmt::format("{} is {}, and reading it", bytes.source, format.description));
}

std::unique_ptr<TableStorage> store_library_columns(LibraryColumns columns, const std::string& source) {
  std::unique_ptr<TableStorage> storage = store_arrow(std::move(columns.parts), source, columns.units);
  if (storage->cols == 0) fail<DataError>("{} has no columns", source);
  storage->notes = std::move(columns.notes);
  if (columns.features.empty() && columns.index.empty()) return storage;
  for (Index col = 0; const std::string& name : storage->names) {
    const bool is_feature = columns.features.empty() ? std::ranges::count(columns.index, name) == 0
                                                     : std::ranges::count(columns.features, name) > 0;
    if (is_feature) storage->default_features.push_back(col);
    ++col;
  }
  return storage;
}

// The reader of text knows what people put in sheets: titles, rows of units, empty rows and totals.
std::unique_ptr<TableStorage> store_library_sheet(LibrarySheet sheet, const std::string& source, TextOptions options) {
  const auto text = std::make_shared<const std::string>(std::move(sheet.csv));
  options.delimiter = ',';
  std::unique_ptr<TableStorage> storage = read_csv({source, *text, text}, options, {});
  storage->takes_encoding = false;
  return storage;
}

}  // namespace

std::unique_ptr<TableStorage> store_library_array(const LibraryArray& array, const std::string& source) {
  const Index size = std::accumulate(array.shape.begin(), array.shape.end(), array.item_bytes, std::multiplies());
  const Bytes data{
      source, {static_cast<const char*>(array.values.get()), static_cast<std::size_t>(size)}, array.values};
  return store_dense_array(data, {array.kind, array.item_bytes}, array.shape);
}

std::unique_ptr<TableStorage> read_by_library(const Bytes& bytes, const LibraryFormat& format,
                                              const std::string& variable, const TextOptions& options) {
  LibraryTable table =
      libraries_to_read(bytes, format)
          .read({format, bytes.source, bytes.view, bytes.owner}, variable, options.decimal.value_or('.'));
  bytes.release(0, bytes.view.size());
  const std::string source = variable.empty() || variable == "/" ? bytes.source : bytes.source + ":" + variable;
  std::unique_ptr<TableStorage> storage;
  std::string details;
  if (auto* const columns = std::get_if<LibraryColumns>(&table)) {
    storage = store_library_columns(std::move(*columns), source);
  } else if (const auto* const array = std::get_if<LibraryArray>(&table)) {
    storage = store_library_array(*array, source);
    details = ", " + storage->format;
  } else {
    storage = store_library_sheet(std::get<LibrarySheet>(std::move(table)), source, options);
    details = storage->names.empty() ? ", without a header" : ", with a header";
  }
  const std::string_view without_article = format.description.substr(format.description.find(' ') + 1);
  storage->format = std::string(without_article) + details;
  return storage;
}

std::pair<NamedArrays, std::optional<std::string>> open_by_library(const Bytes& bytes, const LibraryFormat& format) {
  auto [names, whole] = libraries_to_read(bytes, format).list_arrays({format, bytes.source, bytes.view, bytes.owner});
  NamedArrays arrays{bytes.source, std::move(names)};
  arrays.read = [bytes, format](const std::string& name) { return read_by_library(bytes, format, name, {}); };
  return {std::move(arrays), std::move(whole)};
}

}  // namespace tandem
