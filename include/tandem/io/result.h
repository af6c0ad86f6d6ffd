#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tandem/io/table.h"

namespace TANDEM_PUBLIC tandem {

enum class ResultFormat { csv, npy, npz };

// By the extension: .npy, .npz, or .csv, .txt or none for CSV. Any other is an OptionError.
ResultFormat result_format(const std::filesystem::path& path);

// Describes one of the matrices that a result is written from.
struct ResultPart {
  std::string name;                        // Of its array, and of its column in CSV if it has only one.
  std::vector<std::string> headings = {};  // For CSV, in place of `name`: one for each column.
  // If given, the part is a column of int64 row numbers that stand for the text in this table's one column.
  std::optional<Table> texts = {};
};

// A result that appears under its name whole, on commit(), or not at all.
class ResultWriter : public RowSink {
 public:
  virtual void commit() = 0;
};

// The path "-" is standard output. A .npz has an array for each part. A .npy is an array of the one part, or
// of records with a field for each of several. Only CSV can do without the count of rows; it leaves a cell empty
// for an infinite number, or for the text of row -1.
std::unique_ptr<ResultWriter> create_result(const std::filesystem::path& path, std::optional<Index> rows,
                                            std::vector<ResultPart> parts);

}  // namespace TANDEM_PUBLIC tandem
