#include "model/preprocess/encoding.h"

#include "core/fail.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/cells/time_cells.h"
#include "model/preprocess/labels.h"
#include "tandem/core/internal/warning.h"

namespace tandem {
namespace {

constexpr Index most_categories = 10'000;
constexpr Index few_categories = 20;  // Up to this many are believed without being named.

// Such a table holds only plain numbers, and may be far too wide to look at column by column.
bool is_plain_array(const Table& table) {
  const TableStorage& storage = storage_of(table);
  const auto is_number = [&](Index col) {
    return storage.declared_type(col).value_or(ColumnType::text) <= ColumnType::boolean;
  };
  return storage.matrix || storage.is_sparse || std::ranges::all_of(table.file_columns(), is_number);
}

// The text that follows the number in every value, such as " kg", or nothing.
std::string_view common_unit(const std::vector<std::string>& values) {
  const auto unit_of = [](std::string_view value) {
    const std::size_t end = std::min(value.size(), value.find_first_not_of("+-0123456789.,"));
    return is_number(value.substr(0, end)) ? value.substr(end) : "";
  };
  const std::string_view unit = unit_of(values.front());
  return std::ranges::all_of(values, [&](const std::string& value) { return unit_of(value) == unit; }) ? unit : "";
}

void check_categories(const Table& column, const std::vector<std::string>& categories, bool was_named, Index rows,
                      Problems& problems) {
  const Index count = std::ssize(categories);
  if (column.rows() == 0 || count <= (was_named ? most_categories : few_categories)) return;
  const Index position = column.file_columns()[0];
  const auto add = [&](const std::string& fault) {
    const std::vector<std::int32_t> codes = LabelMatch(column, categories).codes;
    const Index row = std::ranges::find_if(codes, [](std::int32_t code) { return code >= 0; }) - codes.begin();
    if (row == column.rows()) return;  // Another rank has the values.
    const std::string text = column.text(row, 0);
    problems.add(fmt::format("{}: {} is {}, and {}", column.locate(row, 0), in_quotes(text),
                             is_number(text) ? "held as text, not as a number" : "not a number", fault));
  };
  if (count > most_categories || count > rows / 2) {
    add(fmt::format("the column has too many values ({}) to be categories; to leave it out, pass --ignore {}", count,
                    position));
  } else if (const std::string_view unit = common_unit(categories); !unit.empty()) {
    add(fmt::format(
        "every value ends in {}; remove that unit or, if the column holds categories, pass --categorical {}",
        in_quotes(unit), position));
  }
}

bool has_plain_number(const Table& column, const Tally& tally, const Cluster& cluster) {
  if (tally.declared.value_or(ColumnType::text) <= ColumnType::boolean) return true;
  const std::vector<DistinctValue> values = distinct_values(column).values;
  return tally.numbers + tally.texts == 0 ||
         is_true_anywhere(cluster, std::ranges::any_of(values, [](const DistinctValue& value) {
                            return is_among(value.cell.kind, plain_kinds) && is_number(value.text);
                          }));
}

std::optional<TimeKind> quantity_of(const Tally& tally) {
  if (!tally.has(time_kinds)) return std::nullopt;
  const TimeKind kind = time_kind_of(tally.kinds);
  return kind == TimeKind::date ? TimeKind::instant : kind;
}

std::string_view describe(std::optional<TimeKind> quantity) {
  return !quantity ? "plain numbers" : quantity == TimeKind::duration ? "durations" : "dates";
}

}  // namespace

std::vector<Tally> tally_first_rows(const Table& features, const Cluster& cluster) {
  Index count = std::min(features.rows(), std::clamp<Index>(rows_per_task(features.file_cols()), 1, 256));
  CellReader reader(features, /*is_exact=*/false);
  for (Index row = 0; row < count && storage_of(features).is_text; ++row) {
    try {
      reader.read(row);
    } catch (const DataError&) {
      count = row;
    }
  }
  return tally_columns(features.slice(0, count), cluster);
}

Encoding find_encoding(const Table& features, const std::vector<std::string>& categorical, FoundCategories found,
                       const Cluster& cluster, Problems& problems) {
  Encoding encoding{.counts_ticks = found == FoundCategories::not_plain};
  const std::vector<Index> named = find_columns(features, categorical);
  if (named.empty() && !is_true_anywhere(cluster, !is_plain_array(features))) return encoding;
  const Index rows = cluster.sum(features.rows());
  for (Index col = 0; Tally tally : tally_first_rows(features, cluster)) {
    const Table column = features.select_columns({col});
    const bool was_named = std::ranges::count(named, col) > 0 || tally.declared == ColumnType::category;
    // A plain number in the first rows spares the pass over a column that has no declared type.
    const bool is_settled = tally.declared ? tally.declared < ColumnType::category : tally.has(plain_kinds);
    if (found != FoundCategories::declared && !was_named && !is_settled) tally = tally_columns(column, cluster)[0];
    const bool is_category = was_named || (found == FoundCategories::text && tally.holds_names()) ||
                             (found == FoundCategories::not_plain && !has_plain_number(column, tally, cluster));
    if (is_category) {
      encoding.categories.resize(features.cols());
      encoding.categories[col] = find_categories(column, cluster);
      check_categories(column, encoding.categories[col], was_named, rows, problems);
    } else if (const std::optional<TimeKind> quantity = quantity_of(tally)) {
      encoding.times[col] = *quantity;
    }
    ++col;
  }
  return encoding;
}

Encoding find_encoding(const Table& features, const std::vector<std::string>& categorical, FoundCategories found,
                       const Cluster& cluster) {
  Problems problems;
  Encoding encoding = find_encoding(features, categorical, found, cluster, problems);
  problems.throw_if_any(features.source());
  return encoding;
}

std::vector<Index> numeric_features(const Encoding& encoding, Index features) {
  std::vector<Index> numeric;
  for (Index col = 0; col < features; ++col) {
    if (!encoding.is_category(col)) numeric.push_back(col);
  }
  return numeric;
}

void require_same_quantities(const Table& features, const Encoding& encoding) {
  // An array can hold a time only as its seconds.
  if (is_plain_array(features) && (encoding.times.empty() || storage_of(features).matrix || features.names().empty()))
    return;
  Problems problems;
  const std::vector<Tally> tallies = tally_first_rows(features);
  for (const Index col : numeric_features(encoding, features.cols())) {
    const auto time = encoding.times.find(col);
    const std::optional<TimeKind> fitted = time != encoding.times.end() ? std::optional(time->second) : std::nullopt;
    const std::optional<TimeKind> given = quantity_of(tallies[col]);
    if (tallies[col].numbers == 0 || are_incomparable(tallies[col].kinds) || given == fitted) continue;
    if (describe(given) == describe(fitted)) {
      warn({Warning::Kind::data,
            fmt::format("{}: the times have {} zone, but had {} when they were fitted; those without one count as UTC",
                        features.locate(0, col), given == TimeKind::utc_instant ? "a" : "no",
                        given == TimeKind::utc_instant ? "none" : "one")});
      continue;
    }
    problems.add(fmt::format("{}: the column holds {}, but it held {} when it was fitted", features.locate(0, col),
                             describe(given), describe(fitted)));
  }
  problems.throw_if_any(features.source());
}

}  // namespace tandem
