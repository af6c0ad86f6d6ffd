#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tandem/io/table.h"

namespace TANDEM_PUBLIC tandem {

enum class ResultFormat { csv, npy, npz };

// Whether a format has an array for each part. The others are tables, with a heading for each column.
constexpr bool holds_arrays(ResultFormat format) { return format == ResultFormat::npy || format == ResultFormat::npz; }

// The format that a path's extension asks for: .npy, .npz, or CSV for .csv, .txt and none. Others are an OptionError.
ResultFormat result_format(const std::filesystem::path& path);

// Describes one of the matrices that a result is written from.
struct ResultPart {
  std::string name;                        // Names the array, and heads a single column in CSV.
  std::vector<std::string> headings = {};  // A heading for each column in CSV, in place of `name`.
  // If given, the part is a column of int64 row numbers that stand for the text in this one-column table.
  std::optional<Table> texts = {};
};

// Takes a result's rows in order. The file appears under its name whole, on commit(), or not at all.
class ResultWriter : public RowSink {
 public:
  virtual void commit() = 0;
};

// Starts a result of `rows` rows, a count that only CSV can do without. The path "-" is standard output. A .npz has an
// array for each part. A .npy is the array of a single part, or else records with a field for each part. CSV leaves a
// cell empty for an infinite number, and for the text of row -1.
std::unique_ptr<ResultWriter> create_result(const std::filesystem::path& path, std::optional<Index> rows,
                                            std::vector<ResultPart> parts);

}  // namespace TANDEM_PUBLIC tandem
