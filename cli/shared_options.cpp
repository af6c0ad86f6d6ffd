#include "shared_options.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "recording.h"
#include "tandem/core/threads.h"
#include "tandem/io/result.h"

namespace tandem::cli {
namespace {

char parse_character(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text == "space") return ' ';
  if (text.size() != 1) throw OptionError(fmt::format("'{}' is not one character, 'tab' or 'space'", text));
  return text[0];
}

bool parse_yes_or_no(const std::string& text) {
  if (text != "yes" && text != "no") throw OptionError(fmt::format("'{}' is neither yes nor no", text));
  return text == "yes";
}

TableShare read_with_notes(const std::filesystem::path& path, const TextOptions& options, const Console& console) {
  TableShare share(path, options, ranks());
  for (const std::string& note : share.own().notes())
    console.note(share.own().source() + ": " + note, is_path_per_rank(path));
  return share;
}

}  // namespace

void declare_compute(Parser& parser, ComputeOptions& options, const std::string& default_dtype,
                     const std::string& device_help) {
  parser.section("Running");
  parser.option("--device", "NAME", device_help, options.device);
  parser.option("--dtype", "TYPE", "float32 or float64 (default: " + default_dtype + ")", options.dtype, parse_dtype);
  parser.flag("--tf32", "Allow matrix products of reduced precision on CUDA", options.tf32);
  parser.option("--threads", "N", "The CPU cores to use (default: all)", [](const std::string& text) {
    int threads = 0;
    assign(threads, text);
    set_thread_limit(threads);
  });
  parser.option("--memory-limit", "SIZE", "The device memory to use, such as 2G", options.memory_limit,
                parse_memory_size);
}

void declare_tuning(Parser& parser, Tuning& tuning) {
  parser.section("Launches on a GPU (they change a result only by rounding)");
  parser.option("--group-size", "N", "64, 128 or 256 work-items, for a dense network's fused kernels",
                tuning.group_size);
  parser.option("--rows-per-launch", "N", "At most this many (default: all that fit)", tuning.rows_per_launch);
  parser.option("--iterations-per-launch", "N", "Those in a CUDA graph (default: 10)", tuning.iterations_per_launch);
}

void add_device_table(Report& report, const std::vector<Device>& listed) {
  std::vector<Report::Fields> rows;
  for (const Device& device : listed) {
    const DeviceInfo& info = device.info();
    rows.push_back({{"device", to_string(device)},
                    {"kind", std::string(to_string(info.kind))},
                    {"name", info.name},
                    {"gpu", info.is_gpu},
                    {"compute_units", Index{info.compute_units}},
                    {"clock_mhz", info.clock_mhz > 0 ? Report::Value(Index{info.clock_mhz}) : Report::Value()},
                    {"memory_bytes", Report::Bytes{info.memory_bytes}},
                    {"float64", info.float64}});
  }
  report.add_table("devices", std::move(rows));
}

void add_placement(Report& report, const Device& device) {
  report.add("device", to_string(device));
  if (ranks().size() == 1) return;
  report.add("ranks", Index{ranks().size()});
  report.add("rank_devices", ranks().gather(to_string(device)));
  report.add("exchanged_bytes",
             Report::Bytes{static_cast<std::size_t>(ranks().sum(static_cast<Index>(ranks().bytes_sent())))});
}

void Console::declare(Parser& parser) {
  parser.section("Printing");
  parser.flag("--json", "Print the summary as one JSON object", json);
  parser.flag("--quiet", "Print no progress or notes", quiet);
}

void Console::note(const std::string& sentence, bool is_own) const {
  if (!quiet && (is_own || ranks().is_first())) std::fputs(("tandem: " + sentence + '\n').c_str(), stderr);
}

void Console::print(const Report& report) const {
  if (ranks().is_first()) std::fputs((json ? report.json() : report.text()).c_str(), stdout);
}

void Console::print_beside_table(const Report& report) const {
  if (json) {
    print(report);
  } else if (!quiet && ranks().is_first()) {
    std::fputs(report.text().c_str(), stderr);
  }
}

void Console::check_table_output(const std::filesystem::path& output,
                                 const std::vector<std::filesystem::path>& inputs) const {
  if (json && output == "-") throw OptionError("--json takes standard output, so the result needs -o FILE");
  if (output.empty()) throw OptionError("the output's name is empty");
  result_format(output);
  check_outputs({output}, inputs);
}

bool Console::wants_bar(const std::filesystem::path& output) const {
  return !quiet && ranks().is_first() && (output != "-" || isatty(STDOUT_FILENO) == 0);
}

void DataOptions::declare(Parser& parser) {
  parser.section("Choosing data (a column is a name, a number from 0, or a range A:B without B)");
  parser.option("--columns", "COLUMNS", "The features, such as a,b,3:9 (default: all others)", choice.columns);
  parser.option("--ignore", "COLUMNS", "Columns to leave out", choice.ignore);
  parser.option("--keep", "COLUMNS", "Never features; a table of results gets a copy of their text", choice.keep);
  parser.option("--categorical", "COLUMNS", "Features that are categories; a network takes text as such untold",
                categorical);
  parser.option("--rows", "A:B", "Only these rows of the first table", rows);
  parser.option("--where", "COLUMN=VALUE", "Only the rows with this value; may be repeated",
                [this](const std::string& condition) { where.push_back(condition); });
  parser.option("--shape", "H,W,C", "Each row is an image of this size (default: as the file or the net has it)", shape,
                parse_image_shape);
  parser.option("--pixel-order", "ORDER",
                "hwc, chw or cwh, slowest axis first (default: the model's; chw for a .mat matrix; else hwc)",
                pixel_order, parse_pixel_order);

  parser.section("Text tables (all but the encoding are detected)");
  parser.option("--encoding", "NAME", "Such as windows-1252 or utf-16 (default: UTF-8)", text.encoding);
  parser.option("--delimiter", "CHARACTER", "A character, tab or space", text.delimiter, parse_character);
  parser.option("--decimal", "MARK", "A point or a comma", text.decimal, parse_character);
  parser.option("--header", "yes|no", "Whether the first line has the names", text.header, parse_yes_or_no);
  parser.option("--names", "NAMES", "A name for each column, in place of the file's", text.names);
}

TableShare DataOptions::read(const std::filesystem::path& path, const Console& console) const {
  return read_with_notes(path, text, console).choose(rows, where);
}

TableShare DataOptions::read_other(const std::filesystem::path& path, const std::string& range,
                                   const Console& console) const {
  const TableShare share = read_with_notes(path, text, console);
  std::vector<std::string> conditions = where;
  std::erase_if(conditions, [&](const std::string& condition) {
    return !has_column(share.own(), condition.substr(0, condition.find('=')));
  });
  return share.choose(range, conditions);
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

std::vector<std::string> present_in(const Table& table, std::vector<std::string> columns) {
  std::erase_if(columns, [&](const std::string& column) { return !has_column(table, column); });
  return columns;
}

std::vector<std::string> column_names(const ColumnKeys& keys) {
  std::vector<std::string> names = keys.names;
  names.resize(keys.positions.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = std::to_string(keys.positions[i]);
  }
  return names;
}

}  // namespace tandem::cli
