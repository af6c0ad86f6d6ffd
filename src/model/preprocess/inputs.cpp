#include "model/preprocess/inputs.h"

#include <numeric>

#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "model/preprocess/encoding.h"
#include "model/preprocess/labels.h"
#include "tandem/core/internal/warning.h"

namespace tandem {
namespace {

// Up to this many values, one-hot columns take little memory, and the dense kernels are the quicker.
constexpr Index most_one_hot_columns = 32;

void add_category_problems(const Table& column, const LabelMatch& match, const GapPolicy& gaps, Problems& problems) {
  if (gaps.fills.empty()) add_missing(column, match.missing, "value", gaps.missing_remedy, problems);
  if (match.unknown.empty() || (!gaps.fills.empty() && !gaps.warns_of_unknown)) return;
  constexpr std::size_t most_listed = 100;
  std::string listed;
  for (std::size_t i = 0; i < std::min(match.unknown.size(), most_listed); ++i)
    listed += (i > 0 ? ", " : "") + in_quotes(match.unknown[i].text);
  if (match.unknown.size() > most_listed) listed += fmt::format(" and {} more", match.unknown.size() - most_listed);
  const std::string fault =
      fmt::format("{}: no training row has the {} {}", column.locate(match.unknown[0].first_row, 0),
                  match.unknown.size() == 1 ? "category" : "categories", listed);
  if (gaps.fills.empty()) return problems.add(fault + std::string(gaps.unknown_remedy));
  warn({Warning::Kind::data, fault + "; such a value counts as unknown"});
}

NumberRules number_rules(const GapPolicy& gaps) {
  const bool is_unfilled = !gaps.fills.empty() && !gaps.fills_numbers;
  return {.allows_missing = !gaps.fills.empty() && gaps.fills_numbers,
          .missing_remedy = is_unfilled ? ", and there is no mean to fill in, since the features were not scaled"
                                        : gaps.missing_remedy,
          .may_be_categories = gaps.advises_categories};
}

// The numbers stay in their table and the categories in codes, and are put side by side as rows are read.
class EncodedStorage final : public TableStorage {
 public:
  EncodedStorage(const Table& features, const Encoding& encoding, InputLayout layout,
                 std::vector<std::vector<std::int32_t>> codes, std::vector<double> fills)
      : numbers_(features.select_columns(numeric_features(encoding, features.cols()))),
        layout_(std::move(layout)),
        codes_(std::move(codes)),
        fills_(std::move(fills)) {
    source = features.source();
    format = "encoded";
    rows = features.rows();
    cols = layout_.cols();
    names = features.names();
    if (names.empty() || layout_.places().empty()) return;
    const std::vector<std::string> of_features = std::exchange(names, {});
    for (std::size_t col = 0; col < of_features.size(); ++col)
      names.insert(names.end(), layout_.places()[col].columns, of_features[col]);
  }

  void read_block(const FileRows& range, const std::vector<Index>& columns, NumberBlock out) const override {
    const Table part = range.list != nullptr ? numbers_.select_rows({range.list, range.list + range.count})
                                             : numbers_.slice(range.first, range.first + range.count);
    const Matrix numbers = part.cols() > 0 ? part.read_or_nan(0, range.count) : Matrix(range.count, 0, Dtype::float64);
    const double* const first = numbers.values<double>().data();
    std::vector<double> row(cols);
    std::visit(
        [&]<class T>(T* to) {
          for (Index i = 0; i < range.count; ++i) {
            encode_row(range[i], first + i * numbers.cols(), row.data());
            for (const Index col : columns) *to++ = static_cast<T>(row[col]);
          }
        },
        out);
  }

  void read_cells(Index row, CellRow& out) const override {
    std::vector<double> values(out.columns.size());
    read_block({nullptr, row, 1}, out.columns, values.data());
    for (std::size_t i = 0; i < values.size(); ++i) out.cells[out.columns[i]] = real_cell(values[i]);
  }

  std::string read_text(Index row, Index col) const override {
    double value = 0;
    read_block({nullptr, row, 1}, {col}, &value);
    return cell_text(real_cell(value));
  }

  std::optional<ColumnType> declared_type(Index /*col*/) const override { return ColumnType::real; }
  std::string locate(Index row) const override { return storage_of(numbers_).locate(numbers_.file_row(row)); }

 private:
  double filled(double value, Index input) const {
    return std::isfinite(value) || fills_.empty() ? value : fills_[input];
  }

  void encode_row(Index row, const double* number, double* out) const {
    if (layout_.places().empty()) {
      for (Index col = 0; col < cols; ++col) out[col] = filled(number[col], col);
    }
    for (std::size_t feature = 0; const InputLayout::Place& place : layout_.places()) {
      double* const to = out + place.column;
      if (const std::vector<std::int32_t>& codes = codes_[feature++]; !place.is_category) {
        *to = filled(*number++, place.input);
      } else if (place.is_coded) {
        std::fill_n(to, place.columns, codes[row]);
      } else if (codes[row] == unknown_label) {
        std::copy_n(&fills_[place.input], place.inputs, to);
      } else {
        std::fill_n(to, place.columns, 0);
        to[codes[row]] = 1;
      }
    }
  }

  Table numbers_;
  InputLayout layout_;
  std::vector<std::vector<std::int32_t>> codes_;  // For each feature that is a category.
  std::vector<double> fills_;
};

}  // namespace

InputLayout::InputLayout(const Encoding& encoding, Index features, CategoryForm form)
    : cols_(encoding.categories.empty() ? features : 0) {
  for (Index input = 0; const std::vector<std::string>& categories : encoding.categories) {
    const Index inputs = std::max<Index>(1, std::ssize(categories));
    const bool is_coded = form != CategoryForm::one_hot && inputs > most_one_hot_columns;
    const Index columns = !is_coded ? inputs : form == CategoryForm::code ? 1 : 2;
    places_.push_back({std::exchange(cols_, cols_ + columns), columns, std::exchange(input, input + inputs), inputs,
                       !categories.empty(), is_coded});
  }
}

std::vector<Index> InputLayout::code_columns() const {
  std::vector<Index> columns;
  for (const Place& place : places_) {
    for (Index i = 0; i < place.columns && place.is_coded; ++i) columns.push_back(place.column + i);
  }
  return columns;
}

Scaling InputLayout::scaling_of_columns(const Scaling& of_inputs) const {
  if (places_.empty()) return of_inputs;
  Scaling scaling{of_inputs.scale, std::vector<double>(cols_, 0), std::vector<double>(cols_, 1), code_columns()};
  scaling.log_floors.resize(of_inputs.log_floors.empty() ? 0 : cols_);
  for (const Place& place : places_) {
    if (place.is_coded) continue;
    std::copy_n(&of_inputs.offsets[place.input], place.inputs, &scaling.offsets[place.column]);
    std::copy_n(&of_inputs.divisors[place.input], place.inputs, &scaling.divisors[place.column]);
    if (!of_inputs.log_floors.empty()) scaling.log_floors[place.column] = of_inputs.log_floors[place.input];
  }
  return scaling;
}

Scaling InputLayout::scaling_of_inputs(const Scaling& of_columns, const Table& encoded,
                                       const std::vector<double>& weights, const Cluster& cluster) const {
  if (places_.empty()) return of_columns;
  const Index inputs = places_.back().input + places_.back().inputs;
  Scaling scaling{of_columns.scale, std::vector<double>(inputs, 0), std::vector<double>(inputs, 1)};
  scaling.log_floors.resize(of_columns.log_floors.empty() ? 0 : inputs);
  for (const Place& place : places_) {
    if (!place.is_category && !of_columns.log_floors.empty())
      scaling.log_floors[place.input] = of_columns.log_floors[place.column];
    if (!place.is_category) scaling.divisors[place.input] = of_columns.divisors[place.column];
    if (!place.is_coded) {
      std::copy_n(&of_columns.offsets[place.column], place.inputs, &scaling.offsets[place.input]);
    } else if (scaling.scale != Scale::none && scaling.scale != Scale::robust) {
      const std::vector<double> totals =
          all_reduce_sum(cluster, weights_by_code(encoded.select_columns({place.column}), place.inputs, weights));
      const double all = std::accumulate(totals.begin(), totals.end(), 0.0);
      std::ranges::transform(totals, &scaling.offsets[place.input],
                             [&](double total) { return all > 0 ? total / all : 0; });
    }
  }
  return scaling;
}

std::vector<double> weights_by_code(const Table& codes, Index categories, const std::vector<double>& weights) {
  std::vector<double> totals(categories);
  const Matrix column = codes.read_or_nan(0, codes.rows());
  for (std::size_t row = 0; const double code : column.values<double>()) {
    if (code >= 0) totals[static_cast<std::size_t>(code)] += weights.empty() ? 1 : weights[row];
    ++row;
  }
  return totals;
}

void find_feature_problems(const Table& features, const Encoding& encoding, const GapPolicy& gaps, Problems& problems) {
  find_number_problems(features.select_columns(numeric_features(encoding, features.cols())), number_rules(gaps),
                       problems);
  for (Index col = 0; col < std::ssize(encoding.categories); ++col) {
    if (!encoding.is_category(col)) continue;
    const Table column = features.select_columns({col});
    try {
      add_category_problems(column, LabelMatch(column, encoding.categories[col]), gaps, problems);
    } catch (const DataError& error) {
      if (problems.empty()) problems.add(error.what());  // Otherwise it is most likely a line that they name.
    }
  }
}

Table encode(const Table& features, const Encoding& encoding, const GapPolicy& gaps, CategoryForm form) {
  if (encoding.categories.empty() && gaps.fills.empty()) return features;
  const Table loaded = features.loaded();
  Problems problems;
  find_number_problems(loaded.select_columns(numeric_features(encoding, loaded.cols())), number_rules(gaps), problems);
  std::vector<std::vector<std::int32_t>> codes(encoding.categories.size());
  for (Index col = 0; col < std::ssize(codes); ++col) {
    if (!encoding.is_category(col)) continue;
    const Table column = loaded.select_columns({col});
    LabelMatch match(column, encoding.categories[col]);
    add_category_problems(column, match, gaps, problems);
    codes[col] = std::move(match.codes);
  }
  problems.throw_if_any(loaded.source());
  return Table(std::make_shared<const EncodedStorage>(loaded, encoding, InputLayout(encoding, loaded.cols(), form),
                                                      std::move(codes), gaps.fills));
}

}  // namespace tandem
