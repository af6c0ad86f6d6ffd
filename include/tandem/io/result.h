#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tandem/io/result_part.h"

namespace TANDEM_PUBLIC tandem {

enum class ResultFormat { csv, npy, npz, fits, ply, parquet };

// Whether a format has an array for each part. The others are tables, with a heading for each column.
constexpr bool holds_arrays(ResultFormat format) { return format == ResultFormat::npy || format == ResultFormat::npz; }

// The format that a path's extension asks for: .npy, .npz, .fits, .ply, .parquet, or CSV for .csv, .tsv, .txt and none,
// with or without .gz. Others are an OptionError. Only the Python package can write Parquet.
ResultFormat result_format(const std::filesystem::path& path);

// Takes a result's rows in order. The file appears under its name whole, on commit(), or not at all.
class ResultWriter : public RowSink {
 public:
  virtual void commit() = 0;
};

// Starts a result of `rows` rows, a count that a table can do without. The path "-" is standard output. A .npz has an
// array for each part. A .npy is the array of a single part, or else records with a field for each part. In a table, an
// infinite number and the cell of row -1 are missing. A column that the format cannot hold is a DataError at the first write.
std::unique_ptr<ResultWriter> create_result(const std::filesystem::path& path, std::optional<Index> rows,
                                            std::vector<ResultPart> parts);

}  // namespace TANDEM_PUBLIC tandem
