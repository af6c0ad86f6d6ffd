#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "options/parser.h"
#include "tandem/core/profile.h"
#include "tandem/io/choose.h"
#include "tandem/model/compute.h"
#include "tandem/model/images.h"
#include "tandem/neighbors/index.h"

// Sections of options that several commands take.

namespace tandem::cli {

bool parse_yes_or_no(const std::string& text);

// How a command reads its tables, and which rows and columns it takes.
struct DataOptions {
  static constexpr const char* section = "Data (a column is a name, a number from 0, or a range A:B without B)";

  TextOptions text;
  ColumnChoice choice;
  std::string rows;
  std::vector<std::string> where;
  std::vector<std::string> categorical;
  std::optional<ImageShape> shape;
  std::optional<PixelOrder> pixel_order;
  GivenOptions given;

  void declare(Parser& parser);
  // Declares only the options that choose rows, and those that say how a table is written.
  void declare_reading(Parser& parser);

  // The --categorical columns, which the user numbers in the whole table, as the library takes them: among the features.
  std::vector<std::string> categorical_among(const Table& table, const Table& features) const;
  // Throws if --shape was given and the features do not make an image of that size.
  void check_shape(const Table& features) const;
  // For a job that does not depend on the order of the pixels: throws if --pixel-order differs from the file's own.
  void check_pixel_order(bool is_planar) const;
  // Throws for an option on text that applies to none of the command's tables, nor to its file of labels.
  void check_text_options(const std::vector<Table>& tables, bool has_labels = false) const;
  // For a file that is no table: throws if any option of this struct was given.
  void refuse_all(const std::string& reason) const;
};

// What a command prints, and what it leaves besides its result.
struct ReportOptions {
  bool json = false;
  bool quiet = false;
  bool prints_profile = false;
  ProfileOptions profile;
  std::filesystem::path page_path, profile_path, trace_path;
  std::string command_line = "tandem";  // As a shell would take it, for the page.
};

// For an output beside the result, which cannot be "-".
std::filesystem::path parse_file_name(const std::string& text);

// Declares the metric and the algorithm, for a command that builds an index.
void declare_index(Parser& parser, IndexOptions& options);

void declare_compute(Parser& parser, ComputeOptions& options, const std::string& default_dtype,
                     const std::string& device_help =
                         "Where to run: auto (the default), cpu, cuda[:N] or opencl[:N], or several with commas");
void declare_tuning(Parser& parser, Tuning& tuning);

// Declares --json and --quiet alone.
void declare_printing(Parser& parser, ReportOptions& options);
// Declares the page and the profile as well as --json and --quiet.
void declare_reports(Parser& parser, ReportOptions& options);

}  // namespace tandem::cli
