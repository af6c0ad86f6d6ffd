#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "parser.h"
#include "ranks.h"
#include "report.h"
#include "tandem/core/error.h"
#include "tandem/io/choose.h"
#include "tandem/io/share.h"
#include "tandem/model/compute.h"
#include "tandem/model/images.h"

// Options that several commands take, with what each group does.

namespace tandem::cli {

void declare_compute(
    Parser& parser, ComputeOptions& options, const std::string& default_dtype,
    const std::string& device_help = "auto (the default), cpu, cuda[:N] or opencl[:N]; or several, with commas");
void declare_tuning(Parser& parser, Tuning& tuning);

// The device and, if there are several ranks, theirs and the bytes that all have sent.
void add_placement(Report& report, const Device& device);
void add_device_table(Report& report, const std::vector<Device>& listed);

// What is printed, and where. Of several ranks, the first prints.
struct Console {
  bool json = false;
  bool quiet = false;

  void declare(Parser& parser);

  // `is_own` is for what only this rank has to say.
  void note(const std::string& sentence, bool is_own = false) const;
  // For a command whose result is its report.
  void print(const Report& report) const;
  // For one whose result is a table, which may be on standard output.
  void print_beside_table(const Report& report) const;

  // Before the work: throws unless that table can be written to `output`.
  void check_table_output(const std::filesystem::path& output, const std::vector<std::filesystem::path>& inputs) const;
  // A bar would be mixed up with a table on the same terminal.
  bool wants_bar(const std::filesystem::path& output = {}) const;
};

// Which rows and columns of which files.
struct DataOptions {
  TextOptions text;
  ColumnChoice choice;
  std::string rows;
  std::vector<std::string> where;
  std::vector<std::string> categorical;
  std::optional<ImageShape> shape;
  std::optional<PixelOrder> pixel_order;

  void declare(Parser& parser);

  // The command's first table, with its chosen rows and all of its columns.
  TableShare read(const std::filesystem::path& path, const Console& console) const;
  // A further table: --rows does not apply to it, and --where only if it has the column.
  TableShare read_other(const std::filesystem::path& path, const std::string& range, const Console& console) const;

  // The options number columns in the whole table, and the library takes these among the features.
  std::vector<std::string> categorical_among(const Table& table, const Table& features) const;
  // Throws unless the features make an image of the shape, if one was given.
  void check_shape(const Table& features) const;
};

// Those of `columns` that the table has.
std::vector<std::string> present_in(const Table& table, std::vector<std::string> columns);

// The columns' names or, if they have none, their numbers.
std::vector<std::string> column_names(const ColumnKeys& keys);

}  // namespace tandem::cli
