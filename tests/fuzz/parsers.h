#pragma once

#include "io/formats.h"
#include "model/preprocess/labels.h"
#include "tandem/core/error.h"
#include "tandem/io/choose.h"
#include "tandem/io/column.h"
#include "tandem/model/model.h"
#include "tandem/model/saved_clusters.h"

// Every parser that Tandem has, on bytes in memory. Each must succeed or throw an Error.

namespace tandem {

// A MATLAB file is read only if `file` holds the same bytes.
inline void use_as_table(const Bytes& bytes, const std::filesystem::path& file = {}) {
  Table table(parse_table(bytes, file, {}, {}));
  table = table.slice(0, std::min<Index>(table.rows(), 1 + 100'000 / (1 + table.cols())));
  table.summarize();
  read_columns(table.with_missing_values({"-9999", "0=x"}));
  without_missing(table.loaded());
  if (table.rows() > 0 && table.cols() > 0) table.where(0, table.text(table.rows() - 1, table.cols() - 1));
  for (const std::string& variable : table.variables()) parse_table(bytes, file, {variable}, {});
  if (const std::optional<Table> labels = table.bundled_labels()) read_all(*labels);
  if (table.cols() > 0) find_categories(table.loaded().select_columns({table.cols() - 1}), {});
  read_all(table.resized(3, 1).select_columns(std::vector<Index>(table.cols() > 0 ? 1 : 0)));
}

inline void use_as_model(std::string_view bytes) {
  const Model model = Model::from_bytes(bytes);
  const Index cols = std::ssize(model.features().positions);
  model.predict(Table(Matrix(1, cols, std::vector<double>(cols))));
}

// Returns how many of the parsers took them.
inline int try_every_parser(std::string_view content, const std::filesystem::path& file = {}) {
  const auto held = std::make_shared<const std::vector<char>>(content.begin(), content.end());
  const auto succeeds = [](const auto& use) {
    try {
      use();
      return 1;
    } catch (const Error&) {
      return 0;
    }
  };
  return succeeds([&] { use_as_table({"the bytes", {held->data(), held->size()}, held}, file); }) +
         succeeds([&] { use_as_model(content); }) + succeeds([&] { SavedIndex::from_bytes(content); }) +
         succeeds([&] { SavedClusters::from_bytes(content); }) + succeeds([&] { parse_network_config(content); });
}

}  // namespace tandem
