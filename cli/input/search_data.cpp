#include "input.h"

#include <fmt/core.h>

#include <algorithm>

#include "output/progress_bar.h"
#include "process/ranks.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/saved_index.h"

namespace tandem::cli {
namespace {

// Gives two files of LIBSVM text the lower of their index bases and the greater of their widths.
void align_sparse(Table& first, Table& second) {
  const std::optional<Index> one = first.index_base();
  const std::optional<Index> other = second.index_base();
  if (!one || !other) return;
  const Index base = std::min(*one, *other);
  const Index cols = std::max(first.cols() + *one, second.cols() + *other) - base;
  first = first.resized(cols, base);
  second = second.resized(cols, base);
}

Table find_query_features(const SearchArguments& arguments, const Table& queries, const ColumnKeys& keys) {
  if (arguments.query_columns.empty()) {
    if (resized_for(queries, keys).dropped_columns() == 0) return match_columns(queries, keys);
    throw ShapeError(fmt::format("{} has indices past the {} columns of {}", queries.source(), keys.positions.size(),
                                 arguments.reference_path.string()));
  }
  Table chosen = queries.select_columns(find_columns(queries, arguments.query_columns));
  if (chosen.cols() == std::ssize(keys.positions)) return chosen;
  throw ShapeError(fmt::format("--query-columns gives {}, but {} has {} features", chosen.cols(),
                               arguments.reference_path.filename().string(), keys.positions.size()));
}

void set_queries(SearchData& search, const TableShare& whole, const SearchRows& asked,
                 const std::vector<std::string>& keep, const SearchArguments& arguments) {
  search.saved.preprocessor.fills_gaps = arguments.missing == Missing::fill;
  search.queries = result_rows(asked.share, keep, arguments.output);
  search.query_features = asked.features;
  search.dropped_queries = asked.dropped;
  if (asked.dropped > 0)
    search.padded = {result_rows(whole, keep, arguments.output), whole.own().rows(), asked.own_positions};
}

SearchData prepare_from_table(const SearchArguments& arguments, const TableShare& reference_share,
                              const TableShare& query_share, const ComputeOptions& compute, const Context& context) {
  Table reference = reference_share.own();
  Table queries = query_share.own();
  align_sparse(reference, queries);

  // A kept column may be in either table. One that is in neither is reported as missing from the reference.
  ColumnChoice choice = arguments.data.choice;
  std::vector<std::string> kept_of_queries = choice.keep;
  std::erase_if(kept_of_queries, [&](const std::string& column) { return !has_column(queries, column); });
  std::erase_if(choice.keep, [&](const std::string& column) {
    return has_column(queries, column) && !has_column(reference, column);
  });
  const Table features = without_identifiers(reference, candidate_features(reference, choice), arguments.data, context);
  const Table query_features = find_query_features(arguments, queries, column_keys(features));
  const SearchRows points(reference_share, features, arguments.missing, context.ranks);
  const SearchRows asked =
      arguments.query_path.empty() ? points : SearchRows(query_share, query_features, arguments.missing, context.ranks);
  arguments.check_k(points.share);
  SearchData search{build_index(arguments, reference, points.features, asked.features, compute, context),
                    result_rows(points.share, choice.keep)};
  search.dropped_rows = points.dropped;
  set_queries(search, query_share, asked, kept_of_queries, arguments);
  return search;
}

// Throws for an option that would change the saved index. An option may repeat what the index has.
void check_settled_by(const SavedIndex& saved, const SearchArguments& arguments) {
  const IndexOptions& own = saved.index.options();
  const IndexOptions& asked = arguments.index;
  const DataOptions& data = arguments.data;
  std::vector<std::string> differing = {"--chunks", "--depth", "--buffer-queries", "--batch-queries"};
  if (arguments.scale != saved.preprocessor.scaling.scale) differing.emplace_back("--scale");
  if (asked.metric != own.metric) differing.emplace_back("--metric");
  if (asked.p != own.p) differing.emplace_back("--p");
  if (asked.column_weights != feature_weights(saved)) differing.emplace_back("--column-weights");
  std::vector<double> periods = asked.box;
  if (const std::vector<double>& divisors = saved.preprocessor.scaling.divisors;
      saved.preprocessor.scaling.scale != Scale::none) {
    if (periods.size() == 1) periods.resize(divisors.size(), asked.box.front());
    if (periods.size() == divisors.size()) std::ranges::transform(periods, divisors, periods.begin(), std::divides());
  }
  if (periods != own.box) differing.emplace_back("--box");
  if (asked.algorithm != own.algorithm && asked.algorithm != NeighborAlgorithm::automatic) {
    differing.emplace_back("--algorithm");
  }
  if (data.shape && data.shape->size() != std::ssize(saved.preprocessor.features.positions))
    differing.emplace_back("--shape");
  data.given.refuse(differing, fmt::format("cannot apply: {} is a saved index, which settles that; build another",
                                           arguments.reference_path.string()));
  data.check_pixel_order(false);
}

SearchData prepare_from_file(const SearchArguments& arguments, const std::optional<TableShare>& queries,
                             const ComputeOptions& compute, const Cluster& ranks) {
  if (!queries) require_one_rank(ranks, "searching a saved index for its own rows");
  SearchData search{load_index(path_for_rank(arguments.reference_path, ranks), Angles::degrees)};
  check_settled_by(search.saved, arguments);
  search.reference.file_row = [rows = search.saved.file_rows](Index row) { return rows.empty() ? row : rows[row]; };
  search.queries = search.reference;
  if (queries) {
    const Table features = find_query_features(arguments, queries->own(), search.saved.preprocessor.features);
    set_queries(search, *queries, {*queries, features, arguments.missing, ranks}, arguments.data.choice.keep,
                arguments);
  } else if (arguments.missing != Missing::refuse) {
    throw OptionError("a saved index has no missing values, so --missing needs a file of QUERIES");
  } else if (!arguments.data.choice.keep.empty()) {
    throw OptionError("a saved index holds no columns to --keep");
  }
  const Index count = search.query_features ? search.query_features->rows() : search.saved.index.rows();
  search.saved.index = place_index(search.saved.index, compute, count, arguments.k.value_or(10));
  return search;
}

}  // namespace

SearchRows::SearchRows(const TableShare& whole, const Table& all_features, Missing missing, const Cluster& ranks)
    : share(whole), features(all_features) {
  if (missing != Missing::drop) return;
  std::vector<Index> rows = complete_rows(features, ranks);
  dropped = ranks.sum(features.rows() - std::ssize(rows));
  if (dropped == 0) return;
  if (dropped == whole.rows()) throw DataError(features.source() + ": every row lacks a value");
  share = whole.keep(rows);
  features = features.select_rows(rows);
  own_positions = std::move(rows);
}

SearchTables read_search_tables(const SearchArguments& arguments, const Context& context) {
  const DataOptions& data = arguments.data;
  SearchTables tables;
  std::vector<Table> all;
  if (file_kind(path_for_rank(arguments.reference_path, context.ranks)) == FileKind::index) {
    const std::string reason = fmt::format("cannot apply: {} is a saved index, which settles its rows and columns",
                                           arguments.reference_path.string());
    data.given.refuse({"--rows", "--where"}, reason + "; to choose queries, pass --query-rows or --query-where");
    data.given.refuse({"--columns", "--ignore", "--categorical"}, reason);
  } else {
    require_unit_suits(arguments.unit(), arguments.index.metric);
    all.push_back(tables.reference.emplace(read_first_table(arguments.reference_path, data, context)).own());
  }
  if (!arguments.query_path.empty()) {
    tables.queries =
        read_further_table(arguments.query_path, data, context, arguments.query_rows, arguments.query_where);
    all.push_back(tables.queries->own());
  }
  data.check_text_options(all);
  return tables;
}

SearchData prepare_search(const SearchArguments& arguments, const SearchTables& tables, const ComputeOptions& compute,
                          const Context& context) {
  if (!tables.reference) return prepare_from_file(arguments, tables.queries, compute, context.ranks);
  return prepare_from_table(arguments, *tables.reference, tables.queries.value_or(*tables.reference), compute, context);
}

SavedIndex build_index(const SearchArguments& arguments, const Table& table, const Table& features,
                       const Table& queries, const ComputeOptions& compute, const Context& context) {
  const DataOptions& data = arguments.data;
  ProgressBar bar(context.console);
  IndexOptions options = arguments.index;
  options.progress = bar.callback();
  data.check_shape(features);
  data.check_pixel_order(table.is_planar());
  return index_table(features, data.categorical_among(table, features), arguments.scale, options, compute, queries,
                     arguments.k.value_or(10));
}

}  // namespace tandem::cli
