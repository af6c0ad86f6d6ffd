#include "options/shared_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "tandem/core/error.h"
#include "tandem/core/internal/numbers.h"
#include "tandem/core/threads.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/compute.h"
#include "tandem/model/internal/images.h"

namespace tandem::cli {
namespace {

char parse_character(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() != 1) throw OptionError(fmt::format("'{}' is not one character, 'tab' or 'space'", text));
  return text[0];
}

}  // namespace

bool parse_yes_or_no(const std::string& text) {
  if (text != "yes" && text != "no") throw OptionError(fmt::format("'{}' is neither yes nor no", text));
  return text == "yes";
}

void DataOptions::declare(Parser& parser) {
  given = parser.given();
  parser.section(section);
  parser.option("--columns COLUMNS", "The features, such as a,b,3:9 (default: all other columns)", choice.columns);
  parser.option("--ignore COLUMNS", "The columns to leave out, such as id,3:9", choice.ignore);
  parser.option("--keep COLUMNS", "Columns to copy into the results; features only if --columns names them",
                choice.keep);
  parser.option("--categorical COLUMNS", "The features that are categories; a network finds text itself", categorical);
  declare_reading(parser);

  parser.section("Images");
  parser.option("--shape H,W,C", "Each row is an image of this size (default: the file's or the network's)", shape,
                parse_image_shape);
  parser.option("--pixel-order ORDER",
                "The axes of a row's image, slowest first: hwc, chw or cwh (default: the model's; chw for a .mat "
                "matrix; otherwise hwc)",
                pixel_order, parse_pixel_order);
}

void DataOptions::declare_reading(Parser& parser) {
  parser.option("--rows A:B", "Use only rows A to B, without B, of the first table", rows);
  parser.option("--where COLUMN=VALUE", "Use only the rows with this value; may be repeated",
                [this](const std::string& condition) { where.push_back(condition); });

  parser.option("--missing-values VALUES", "Values that stand for a missing one, such as -9999,mag=99",
                text.missing_values);
  parser.section("Data in text files");
  parser.option("--encoding NAME", "The encoding, such as windows-1252 or utf-16 (default: UTF-8)", text.encoding);
  parser.option("--delimiter CHARACTER", "What separates cells: a character, tab or space (default: detected)",
                text.delimiter, parse_character);
  parser.option("--decimal MARK", "The decimal mark: a point or a comma (default: detected)", text.decimal,
                parse_character);
  parser.option("--header yes|no", "Whether the first line names the columns (default: detected)", text.header,
                parse_yes_or_no);
  parser.option("--skip-lines N", "The lines of a preamble to skip, before the header", text.skip_lines);
  parser.option("--date-order ORDER", "The order in dates such as 01/02/2024: dmy, mdy or ymd (never guessed)",
                text.date_order, parse_date_order);
  parser.option("--names NAMES", "A name for each column, in place of the file's", text.names);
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
  if (tables.empty()) given.refuse({"--names", "--missing-values"}, "is for a table, and this command reads none");
  for (const std::string& value : text.missing_values) {
    const std::string column = value.substr(0, value.rfind('='));
    const auto has_it = [&](const Table& table) { return has_file_column(table, column); };
    if (column == value || std::ranges::any_of(tables, has_it)) continue;
    throw OptionError(fmt::format("--missing-values: there is no column '{}'", column));
  }
  if (std::ranges::any_of(tables, takes_delimiter)) return;
  const std::string reason = "is for a text table, and this command reads none";
  given.refuse({"--delimiter", "--header", "--skip-lines", "--date-order"}, reason);
  if (has_labels) return;
  given.refuse({"--decimal"}, reason);
  if (std::ranges::none_of(tables, takes_encoding)) given.refuse({"--encoding"}, reason);
}

void DataOptions::refuse_all(const std::string& reason) const {
  given.refuse({"--columns", "--ignore", "--keep", "--categorical", "--rows", "--where", "--shape", "--pixel-order",
                "--encoding", "--delimiter", "--decimal", "--header", "--names", "--skip-lines", "--date-order",
                "--missing-values"},
               reason);
}

std::filesystem::path parse_file_name(const std::string& text) {
  if (text.empty() || text == "-") throw OptionError("needs the name of a file");
  return text;
}

void declare_index(Parser& parser, IndexOptions& options) {
  parser.section("Neighbours");
  parser.option(
      "--metric NAME",
      "The distance: euclidean (the default), sqeuclidean, seuclidean, mahalanobis, manhattan, chebyshev, minkowski, "
      "cosine, correlation or haversine. Haversine is in degrees, with the latitude first unless the columns' names "
      "say otherwise",
      [&options](const std::string& name) {
        options.metric = parse_metric(name);
        options.degrees = options.metric == Metric::haversine;
      });
  parser.option("--p POWER", "The power of minkowski, 1 or more", options.p);
  parser.option("--column-weights WEIGHTS",
                "A weight for each feature's term in euclidean, sqeuclidean, manhattan or minkowski",
                options.column_weights);
  parser.option("--box PERIODS", "A periodic box: one period, or one per column (0 does not wrap)", options.box);
  parser.option("--algorithm NAME", "The search, always exact: auto (the default), kd_tree, buffer_kd_tree or brute",
                options.algorithm, parse_neighbor_algorithm);
  parser.option("--chunks N", "Cut a buffer tree into N chunks (default: as memory needs)", options.chunks);
  parser.option("--depth N", "Cut a buffer tree into 2^N chunks, in place of --chunks", options.depth);
  parser.option("--buffer-queries N", "How many queries wait in a buffer tree at once", options.buffer_queries);
  parser.option("--batch-queries N", "How many queries go to the device at once", options.batch_queries);
}

void declare_compute(Parser& parser, ComputeOptions& options, const std::string& default_dtype,
                     const std::string& device_help) {
  parser.section("Devices");
  parser.option("--device NAME", device_help, options.device);
  parser.option("--dtype TYPE", "The precision: float32 or float64 (default: " + default_dtype + ")",
                [&options](const std::string& name) {
                  options.dtype = name == "auto" ? std::nullopt : std::optional(parse_dtype(name));
                });
  parser.flag("--tf32", "Allow matrix products of reduced precision on CUDA", options.tf32);
  parser.option("--threads N", "The CPU cores to use (default: OMP_NUM_THREADS, or else all)",
                [](const std::string& text) {
                  int threads = 0;
                  assign(threads, text);
                  set_thread_limit(threads);
                });
  parser.option("--memory-limit SIZE", "The most device memory to use, such as 2G", options.memory_limit,
                parse_memory_size);
}

void declare_tuning(Parser& parser, Tuning& tuning) {
  parser.section("Launches on a GPU (these change a result only by rounding)");
  parser.option("--group-size N", "The work-items in a group of a dense network's kernels: 64, 128 or 256",
                tuning.group_size);
  parser.option("--rows-per-launch N", "The most rows per launch (default: all that fit)", tuning.rows_per_launch);
  parser.option("--iterations-per-launch N", "The iterations in one CUDA graph (default: 10)",
                tuning.iterations_per_launch);
}

void declare_printing(Parser& parser, ReportOptions& options) {
  parser.section("Reports");
  parser.flag("--json", "Print the summary as one JSON object", options.json);
  parser.flag("--quiet", "Print no progress or notes", options.quiet);
}

void declare_reports(Parser& parser, ReportOptions& options) {
  declare_printing(parser, options);
  parser.option("--report FILE.html", "Write a page with the run's charts and profile", options.page_path,
                parse_file_name);
  parser.flag("--profile", "Print where the time and the memory went", options.prints_profile);
  parser.option("--profile-json FILE", "Write the profile as JSON", options.profile_path, parse_file_name);
  parser.option("--trace FILE", "Write the profile as a trace for Perfetto", options.trace_path, parse_file_name);
  parser.flag("--expand-graphs", "Profile each kernel of a CUDA graph (slower)", options.profile.expands_graphs);
}

}  // namespace tandem::cli
