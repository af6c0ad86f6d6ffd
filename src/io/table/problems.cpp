// What keeps a table's columns from being read as numbers.

#include <mutex>

#include "io/bytes/text.h"
#include "io/table.h"
#include "tandem/core/internal/printable.h"

namespace tandem {
namespace {

constexpr std::size_t most_problems_shown = 20;

// The cells of some kinds in one column, or the lines that cannot be read.
struct Occurrence {
  Index first_row = INT64_MAX, count = 0;

  void add(const Occurrence& other) {
    first_row = std::min(first_row, other.first_row);
    count += other.count;
  }
};

struct ColumnCensus {
  std::array<Occurrence, cell_kind_count> by_kind;

  Occurrence of(CellKinds kinds) const {
    Occurrence total;
    for (std::size_t kind = 0; kind < cell_kind_count; ++kind) {
      if (is_among(static_cast<CellKind>(kind), kinds)) total.add(by_kind[kind]);
    }
    return total;
  }
};

struct Census {
  std::vector<ColumnCensus> columns;
  Occurrence bad_lines = {};
};

Census take_census(const Table& table) {
  Census census{std::vector<ColumnCensus>(table.cols())};
  std::mutex mutex;
  read_in_blocks(table, std::max(rows_per_task(table.file_cols()), ceil_div(table.rows(), 64)),
                 [&](Index first, Index last) {
                   // Past this many, the lines are plainly of another shape, and each costs a search for its number.
                   constexpr Index most_bad_lines = 10;
                   Census own{std::vector<ColumnCensus>(table.cols())};
                   CellReader reader(table, /*is_exact=*/false);
                   for (Index row = first; row < last && own.bad_lines.count < most_bad_lines; ++row) {
                     try {
                       reader.read(row);
                     } catch (const DataError&) {
                       own.bad_lines.add({row, 1});
                       continue;
                     }
                     for (Index col = 0; col < table.cols(); ++col)
                       own.columns[col].by_kind[static_cast<int>(reader[col].kind)].add({row, 1});
                   }
                   release_rows(table, first, last);
                   const std::scoped_lock lock(mutex);
                   census.bad_lines.add(own.bad_lines);
                   for (Index col = 0; col < table.cols(); ++col) {
                     for (std::size_t kind = 0; kind < cell_kind_count; ++kind)
                       census.columns[col].by_kind[kind].add(own.columns[col].by_kind[kind]);
                   }
                 });
  return census;
}

void add_bad_lines(const Table& table, const Occurrence& lines, Problems& problems) {
  if (lines.count == 0) return;
  try {
    CellReader(table, /*is_exact=*/false).read(lines.first_row);
  } catch (const DataError& error) {
    const std::string more =
        lines.count > 1 ? fmt::format("; at least {} cannot be read either", counted(lines.count - 1, "more line"))
                        : "";
    problems.add(error.what() + more, dynamic_cast<const ShapeError*>(&error) != nullptr);
  }
}

// Puts one column's problems into words.
class ColumnDiagnosis {
 public:
  ColumnDiagnosis(const Table& table, Index col, const ColumnCensus& census, const NumberRules& rules,
                  Problems& problems)
      : table_(table), storage_(storage_of(table)), col_(col), census_(census), rules_(rules), problems_(problems) {}

  void run() const {
    const Occurrence words = census_.of(kinds_of(CellKind::text));
    const bool has_numbers = census_.of(number_kinds).count > 0;
    add(words, "is not a number", [&] { return remedy_for_text(words, has_numbers); });
    if (words.count > 0 && !has_numbers) return;  // Its gaps matter only if it stays.
    const Occurrence numbers = census_.of(kinds_of(CellKind::ambiguous_number));
    add(numbers, "is a number only once its decimal mark is known",
        [&] { return remedy_for_marks(text_at(numbers.first_row)); });
    const Occurrence dates = census_.of(kinds_of(CellKind::ambiguous_date));
    add(dates, "can be read as more than one time", [&] { return remedy_for_date(text_at(dates.first_row)); });
    add_incomparable();
    if (rules_.allows_missing) return;
    add(census_.of(kinds_of(CellKind::infinite)), "is not a finite number",
        [&] { return std::string(rules_.missing_remedy); });
    add_missing(census_.of(gap_kinds & ~kinds_of(CellKind::infinite)));
  }

 private:
  std::string text_at(Index row) const { return storage_.read_text(table_.file_row(row), table_.file_columns()[col_]); }

  template <class Remedy>
  void add(const Occurrence& cells, std::string_view fault, const Remedy& remedy) const {
    if (cells.count == 0) return;
    problems_.add(fmt::format("{}: {} {}{}{}", table_.locate(cells.first_row, col_),
                              in_quotes(text_at(cells.first_row)), fault, as_in_more_rows(cells.count - 1), remedy()));
  }

  void add_missing(const Occurrence& cells) const {
    if (cells.count == 0) return;
    const std::string text = text_at(cells.first_row);
    const bool is_nan = text.empty() && storage_.declared_type(table_.file_columns()[col_]) == ColumnType::real;
    problems_.add(fmt::format("{}: the value is missing{}{}{}", table_.locate(cells.first_row, col_),
                              is_nan         ? " (NaN)"
                              : text.empty() ? ""
                                             : " (" + in_quotes(text) + ")",
                              as_in_more_rows(cells.count - 1), rules_.missing_remedy));
  }

  // Blames the first cell that cannot be compared with the column's first number.
  void add_incomparable() const {
    std::vector<std::pair<Index, CellKind>> firsts;
    for (std::size_t i = 0; i < cell_kind_count; ++i) {
      const auto kind = static_cast<CellKind>(i);
      if (is_among(kind, number_kinds) && census_.by_kind[i].count > 0)
        firsts.emplace_back(census_.by_kind[i].first_row, kind);
    }
    std::ranges::sort(firsts);
    for (std::size_t later = 1; later < firsts.size(); ++later) {
      for (std::size_t earlier = 0; earlier < later; ++earlier) {
        if (!are_incomparable(kinds_of(firsts[earlier].second, firsts[later].second))) continue;
        const std::string fault = "is not the same kind of quantity as " + in_quotes(text_at(firsts[earlier].first));
        return add(census_.of(kinds_of(firsts[later].second)), fault,
                   [] { return "; write the whole column one way"; });
      }
    }
  }

  std::string remedy_for_text(const Occurrence& words, bool has_numbers) const {
    const Index position = table_.file_columns()[col_];
    std::string categories = fmt::format("; if the column holds categories, pass --categorical {}", position);
    const CellKind alone = parse_cell(text_at(words.first_row)).kind;
    if (is_among(alone, instant_kinds | kinds_of(CellKind::ambiguous_date))) {
      return "; it is a date only in another order of day and month than the one that was given or that other rows "
             "have";
    }
    if (!has_numbers)
      return fmt::format("{}; to leave the column out, pass --ignore {}", rules_.may_be_categories ? categories : "",
                         position);
    if (storage_.is_text && words.count == 1 && table_.file_row(words.first_row) == 0 && storage_.names.empty()) {
      return "; if this line is a header, pass --header yes";
    }
    const bool has_fractions = census_.of(number_kinds & ~(integer_kinds | kinds_of(CellKind::digits))).count > 0;
    if (rules_.may_be_categories && !has_fractions && 10 * words.count > table_.rows()) return categories;
    return "; if it stands for a missing value, name it with --missing-values";
  }

  std::string remedy_for_marks(const std::string& text) const {
    const auto is_number_with = [&](char decimal) {
      return is_among(parse_cell(text, {decimal, true}).kind, number_kinds);
    };
    if (!storage_.is_text) return "; convert the column to numbers";
    if (!is_number_with('.')) return "; if the comma is a decimal mark, pass --decimal ,";
    if (!is_number_with(',')) return "; if the point is a decimal mark, pass --decimal .";
    return "; if the decimal mark is a point, pass --decimal . and if it is a comma, pass --decimal ,";
  }

  std::string remedy_for_date(const std::string& text) const {
    if (is_letter(text.back()) && !text.ends_with('M') && !text.ends_with('m') && !text.ends_with('Z')) {
      return "; write its time zone as an offset, such as +01:00";
    }
    if (!storage_.is_text) return "; convert the column to dates";
    return "; say in which order its day, month and year are, with --date-order dmy, mdy or ymd";
  }

  const Table& table_;
  const TableStorage& storage_;
  Index col_;
  const ColumnCensus& census_;
  const NumberRules& rules_;
  Problems& problems_;
};

// A census takes memory for each column, and time for each cell of a sparse table, so only suspects get one.
Table suspect_columns(const Table& table, const NumberRules& rules) {
  constexpr std::size_t most_suspects = 1000;
  std::vector<Index> suspects;
  try {
    for (Index col = 0; const Tally& tally : tally_columns(table)) {
      const bool is_sound =
          tally.texts == 0 && !are_incomparable(tally.kinds) && (rules.allows_missing || !tally.has(gap_kinds));
      if (!is_sound && suspects.size() < most_suspects) suspects.push_back(col);
      ++col;
    }
  } catch (const DtypeError&) {  // A whole column is of a type that cannot be read.
    throw;
  } catch (const DataError&) {  // Some line cannot be read.
    if (storage_of(table).is_sparse) throw;
    while (std::ssize(suspects) < table.cols() && suspects.size() < most_suspects)
      suspects.push_back(std::ssize(suspects));
  }
  return table.select_columns(suspects);
}

}  // namespace

void Problems::add(std::string sentence, bool is_shape) {
  if (empty()) is_shape_ = is_shape;
  if (std::ranges::count(sentences_, sentence) == 0) sentences_.push_back(std::move(sentence));
}

void Problems::throw_if_any(const std::string& source) const {
  if (empty()) return;
  std::string message = sentences_.front();
  if (sentences_.size() > 1) {
    message = fmt::format("{} has {} problems:", source, sentences_.size());
    for (std::size_t i = 0; i < std::min(sentences_.size(), most_problems_shown); ++i) {
      std::string_view sentence = sentences_[i];
      take_prefix(sentence, source + ", ");
      message += fmt::format("{}{}", list_item_start, sentence);
    }
    if (sentences_.size() > most_problems_shown)
      message += fmt::format("{}and {} more", list_item_start, sentences_.size() - most_problems_shown);
  }
  if (is_shape_) throw ShapeError(message);
  throw DataError(message);
}

void find_number_problems(const Table& table, const NumberRules& rules, Problems& problems) {
  const Table suspects = suspect_columns(table, rules);
  if (suspects.cols() == 0) return;
  const Census census = take_census(suspects);
  add_bad_lines(suspects, census.bad_lines, problems);
  for (Index col = 0; col < suspects.cols(); ++col)
    ColumnDiagnosis(suspects, col, census.columns[col], rules, problems).run();
}

void require_numbers(const Table& table) {
  Problems problems;
  find_number_problems(table, {}, problems);
  problems.throw_if_any(table.source());
}

std::string as_in_more_rows(Index rows) { return rows == 0 ? "" : ", as in " + counted(rows, "more row"); }

}  // namespace tandem
