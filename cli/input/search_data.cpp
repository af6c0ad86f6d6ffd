#include "input/search_data.h"

#include <fmt/core.h>

#include "options/search_arguments.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"
#include "tandem/model/internal/file_kind.h"
#include "tandem/model/internal/places.h"
#include "tandem/model/internal/saved_index.h"

namespace tandem::cli {
namespace {

// Two files of LIBSVM text share the lower index base and the greater width.
void align_sparse(Table& first, Table& second) {
  const std::optional<Index> one = first.index_base();
  const std::optional<Index> other = second.index_base();
  if (!one || !other) return;
  const Index base = std::min(*one, *other);
  const Index cols = std::max(first.cols() + *one, second.cols() + *other) - base;
  first = first.resized(cols, base);
  second = second.resized(cols, base);
}

}  // namespace

void SearchJob::declare(Parser& parser) {
  parser.argument("REFERENCE", "The rows to search among (FILE[:VARIABLE], or - for standard input), or a saved index",
                  reference_path);
  parser.optional_argument("QUERIES", "The rows to search for (default: each row among the others)", query_path);
  parser.option("-k", "N", "Neighbours for each query (default: 10, or with --radius all)", k);
  parser.option("--radius", "R", "Only rows within this distance, inclusive", radius);
  parser.flag("--count", "With --radius, write only how many there are", counts_only);
  parser.option("-o,--output", "FILE", ".csv, .npy or .npz (default: CSV on standard output)", output);
  parser.option("--save-index", "FILE", "Save the index, to give later as REFERENCE. Alone, it searches nothing.",
                index_path);
  parser.option("--scale", "NAME", "none (the default), standard or image, by the reference rows", scale_, parse_scale);
  parser.option("--query-columns", "COLUMNS", "The queries' features (default: as the reference's)", query_columns_);
  parser.option("--query-rows", "A:B", "Only these rows of the queries", query_rows_);
  parser.option("--query-where", "COLUMN=VALUE", "Only the queries with this value; may be repeated",
                [this](const std::string& condition) { query_where_.push_back(condition); });
  declare_index(parser, index_options_);
  data_.declare(parser);
}

bool SearchJob::searches() const {
  return index_path.empty() || !query_path.empty() || !output.empty() || data_.given.has("-k") || radius;
}

void SearchJob::check_usage() {
  if (k.value_or(1) < 1) throw OptionError("-k must be at least 1");
  if (!(radius.value_or(0) >= 0)) throw OptionError("--radius must be 0 or more");
  if (counts_only && (!radius || k)) throw OptionError("--count needs --radius, and no -k");
  if (query_path.empty()) {
    data_.given.refuse({"--query-columns", "--query-rows", "--query-where"}, "needs a file of QUERIES");
  }
  if (!searches()) {
    data_.given.refuse({"--buffer-queries", "--batch-queries"}, "is for a search, and is not saved with an index");
  }
  require_one_rank(!index_path.empty(), "--save-index");
  if (!k && !radius) k = 10;
}

SearchJob::Tables SearchJob::read(const Console& console) const {
  Tables tables;
  if (file_kind(path_for_rank(reference_path, ranks())) != FileKind::index)
    tables.reference = data_.read(reference_path, console);
  if (!tables.reference) {
    const std::string reason =
        fmt::format("cannot apply: {} is a saved index, which settles its rows and columns", reference_path.string());
    data_.given.refuse({"--rows", "--where"}, reason + "; to choose queries, pass --query-rows or --query-where");
    data_.given.refuse({"--columns", "--ignore", "--categorical"}, reason);
  }
  if (!query_path.empty()) tables.queries = data_.read_other(query_path, query_rows_, console, query_where_);
  std::vector<Table> all;
  for (const std::optional<TableShare>& share : {tables.reference, tables.queries}) {
    if (share) all.push_back(share->own());
  }
  data_.check_text_options(all);
  return tables;
}

SearchData SearchJob::open(const Tables& tables, const ComputeOptions& compute, bool searches,
                           const Console& console) const {
  if (tables.reference) {
    return build_index(*tables.reference, tables.queries.value_or(*tables.reference), compute, searches, console);
  }
  return open_index(tables.queries, compute);
}

SearchData SearchJob::build_index(const TableShare& reference_share, const TableShare& query_share,
                                  const ComputeOptions& compute, bool searches, const Console& console) const {
  Table reference = reference_share.own();
  Table queries = query_share.own();
  align_sparse(reference, queries);
  if (const Index available = reference_share.rows() - (query_path.empty() ? 1 : 0);
      searches && !radius && k > available) {
    throw ShapeError(fmt::format("-k is {}, but {} has only {} {}", k.value_or(0), reference.source(),
                                 std::max<Index>(available, 0), query_path.empty() ? "other rows" : "rows"));
  }

  // A kept column may be in either table. One that is in neither is reported as the reference's.
  ColumnChoice choice = data_.choice;
  std::erase_if(choice.keep, [&](const std::string& column) {
    return has_column(queries, column) && !has_column(reference, column);
  });
  const Table features = choose_features(reference, choice);
  const Table query_features = find_query_features(queries, column_keys(features));
  return {
      index_of(reference, features, data_, scale_, index_options_, compute, query_features, k.value_or(10), console),
      all_result_rows(reference_share, choice.keep),
      own_result_rows(query_share, present_in(queries, data_.choice.keep), output), query_features};
}

SearchData SearchJob::open_index(const std::optional<TableShare>& queries, const ComputeOptions& compute) const {
  require_one_rank(!queries, "searching a saved index for its own rows");
  SearchData job{load_index(path_for_rank(reference_path, ranks()), Angles::degrees)};
  check_settled_by(job.saved);
  job.reference.file_row = [rows = job.saved.file_rows](Index row) { return rows.empty() ? row : rows[row]; };
  job.queries = job.reference;
  if (queries) {
    job.queries = own_result_rows(*queries, data_.choice.keep, output);
    job.query_features = find_query_features(queries->own(), job.saved.features);
  } else if (!data_.choice.keep.empty()) {
    throw OptionError("a saved index holds no columns to --keep");
  }
  const Index count = job.query_features ? job.query_features->rows() : job.saved.index.rows();
  job.saved.index = place_index(job.saved.index, compute, count, k.value_or(10));
  return job;
}

// An option may repeat what the index has.
void SearchJob::check_settled_by(const SavedIndex& saved) const {
  const IndexOptions& own = saved.index.options();
  std::vector<std::string> differing = {"--chunks", "--depth", "--buffer-queries", "--batch-queries"};
  if (scale_ != saved.scaling.scale) differing.emplace_back("--scale");
  if (index_options_.metric != own.metric) differing.emplace_back("--metric");
  std::vector<double> periods = index_options_.box;
  if (const std::vector<double>& divisors = saved.scaling.divisors; saved.scaling.scale != Scale::none) {
    if (periods.size() == 1) periods.resize(divisors.size(), index_options_.box.front());
    if (periods.size() == divisors.size()) std::ranges::transform(periods, divisors, periods.begin(), std::divides());
  }
  if (periods != own.box) differing.emplace_back("--box");
  if (index_options_.algorithm != own.algorithm && index_options_.algorithm != NeighborAlgorithm::automatic) {
    differing.emplace_back("--algorithm");
  }
  if (data_.shape && data_.shape->size() != std::ssize(saved.features.positions)) differing.emplace_back("--shape");
  data_.given.refuse(differing, fmt::format("cannot apply: {} is a saved index, which settles that; build another",
                                            reference_path.string()));
  data_.check_pixel_order(false);
}

Table SearchJob::find_query_features(const Table& queries, const ColumnKeys& keys) const {
  if (query_columns_.empty() && resized_for(queries, keys).columns_cut() > 0) {
    throw ShapeError(fmt::format("{} has indices past the {} columns of {}", queries.source(), keys.positions.size(),
                                 reference_path.string()));
  }
  if (query_columns_.empty()) return match_columns(queries, keys);
  Table chosen = queries.select_columns(find_columns(queries, query_columns_));
  if (chosen.cols() == std::ssize(keys.positions)) return chosen;
  throw ShapeError(fmt::format("--query-columns gives {}, but {} has {} features", chosen.cols(),
                               reference_path.filename().string(), keys.positions.size()));
}

}  // namespace tandem::cli
