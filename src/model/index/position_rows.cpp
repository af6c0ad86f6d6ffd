#include "model/index/position_rows.h"

#include <algorithm>
#include <atomic>
#include <numbers>

#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/table.h"
#include "model/index/search_rows.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/declared_units.h"

namespace tandem {
namespace {

void require_quantities(const Table& table, const std::vector<Tally>& tallies) {
  for (Index col = 0; col < table.cols() && table.rows() > 0; ++col) {
    if (tallies[col].texts == 0 || tallies[col].numbers > 0 || tallies[col].has(ambiguous_kinds)) continue;
    fail<DataError>("{}: the column has text, such as {}, where plain numbers are needed", table.locate(0, col),
                    in_quotes(table.text(0, col)));
  }
  const auto is_sound = [](const Tally& tally) { return tally.texts == 0 && !are_incomparable(tally.kinds); };
  if (std::ranges::all_of(tallies, is_sound)) return;
  Problems problems;
  find_number_problems(table, {.allows_missing = true}, problems);
  problems.throw_if_any(table.source());
}

// The first row of a column whose number `is_wrong`, of which there is one.
Index first_row_where(const Table& column, const std::function<bool(double)>& is_wrong) {
  const Matrix values = column.read_or_nan(0, column.rows());
  return std::ranges::find_if(values.values<double>(), is_wrong) - values.values<double>().begin();
}

// Latitudes in radians are left to the search, whose message suggests degrees.
void require_places(const Table& table, const IndexOptions& index, const std::vector<Tally>& tallies) {
  const std::vector<double> factors = angle_factors(table, index);
  for (Index col = 0; col < 2; ++col) {
    const double to_degrees = factors[col] * (index.degrees ? 1 : unit_ratio(Unit::rad, Unit::deg));
    const auto is_wrong = [&](double value) {
      const double degrees = value * to_degrees;
      if (std::isinf(value)) return false;
      if (col == 1) return degrees < -360 || degrees > 720;
      return std::abs(degrees) > 90 && !(factors[0] != 1 && is_rounded_pole(std::abs(degrees), 90));
    };
    if (!is_wrong(tallies[col].min) && !is_wrong(tallies[col].max)) continue;
    if (col == 0 && !index.degrees) return;
    const Index row = first_row_where(table.select_columns({col}), is_wrong);
    fail<DataError>("{}: {} is no {}; if it stands for a missing value, name it with --missing-values",
                    table.locate(row, col), table.text(row, col), col == 0 ? "latitude" : "longitude");
  }
}

// Whether a matrix of places in float64 has a longitude that needs a closer look.
bool has_far_longitude(const Matrix& places, const IndexOptions& index) {
  const double turn = index.degrees ? 360 : 2 * std::numbers::pi;
  const std::span<const double> values = places.values<double>();
  std::atomic<bool> has_any = false;
  parallel_blocks(places.rows(), rows_per_task(2), [&](Index begin, Index end) {
    bool is_far = false;
    for (Index row = begin; row < end; ++row) is_far |= std::abs(values[2 * row + 1]) > turn;
    if (is_far) has_any = true;
  });
  return has_any;
}

// The matrix that a table is a view of, if it has all of it as it is.
std::optional<Matrix> matrix_behind(const Table& table) {
  const TableStorage& storage = storage_of(table);
  const bool is_whole = table.rows() == storage.rows && row_list_of(table) == nullptr && has_every_column(table);
  return is_whole && missing_values_of(table) == nullptr && storage.mappings.empty() ? storage.matrix : std::nullopt;
}

class RowsWithGaps final : public RowSource {
 public:
  RowsWithGaps(Table table, Dtype dtype) : table_(std::move(table)), dtype_(dtype) {}

  Index rows() const override { return table_.rows(); }
  Index cols() const override { return table_.cols(); }
  Dtype dtype() const override { return dtype_; }
  Matrix read(Index begin, Index end) const override {
    const Matrix block = table_.read_or_nan(begin, end);
    if (end - begin >= rows_per_task(cols())) release_rows(table_, begin, end);
    return block.to(dtype_);
  }

 private:
  Table table_;
  Dtype dtype_;
};

// Lengths beside plain coordinates are not converted.
void require_unit_of_axes(const Table& column, const Positions& positions) {
  const std::string own = usual_spelling(column_units(column)[0]);
  for (const Table& table : positions.tables) {
    const std::string of_axes = usual_spelling(column_units(table)[0]);
    if (own.empty() || of_axes.empty() || own == of_axes) continue;
    fail<DataError>(
        "{} has errors or radii in {}, but the coordinates are in {}; convert them, or to take the numbers as they "
        "stand, pass --metric euclidean",
        column.source(), in_quotes(own), in_quotes(of_axes));
  }
}

}  // namespace

void check_coordinates(const Table& table, const IndexOptions& index, Dtype dtype) {
  const std::vector<Tally> tallies = tally_columns(table);
  if (index.metric == Metric::haversine) require_no_sexagesimal(table, tallies);
  require_quantities(table, tallies);
  if (index.metric == Metric::haversine) require_places(table, index, tallies);
  for (Index col = 0; col < table.cols(); ++col) {
    const Tally& tally = tallies[col];
    const double greatest = std::max(-tally.min, tally.max);
    const double exact = tally.has_nanoseconds ? 0x1p23 : dtype == Dtype::float32 ? 0x1p24 : 0x1p53;
    if (tally.type() != ColumnType::real && greatest >= exact) {
      fail<DataError>("{}: {} would round this column, which can change the pairs; subtract an origin from it",
                      table.locate(0, col), to_string(dtype));
    }
  }
}

std::vector<std::unique_ptr<RowSource>> position_rows(const Positions& positions, const ComputeOptions& compute) {
  const bool is_spherical = positions.index.metric == Metric::haversine;
  if (is_spherical && compute.dtype == Dtype::float32) fail<OptionError>("haversine is computed in float64");
  const auto is_wide = [](const Table& table) { return table.dtype() == Dtype::float64 && table.rows() > 0; };
  const bool has_doubles = is_true_anywhere(compute.cluster, std::ranges::any_of(positions.tables, is_wide));
  const Dtype dtype = compute.dtype.value_or(has_doubles || is_spherical ? Dtype::float64 : Dtype::float32);
  std::vector<std::unique_ptr<RowSource>> rows;
  for (const Table& table : positions.tables) {
    if (const std::optional<Matrix> matrix = matrix_behind(table); matrix && matrix->dtype() == dtype) {
      if (is_spherical && has_far_longitude(*matrix, positions.index)) check_coordinates(table, positions.index, dtype);
      rows.push_back(in_angles_of(positions.index, table, std::make_unique<MatrixSource>(*matrix)));
      continue;
    }
    // Text is parsed once, unless memory is short.
    const Table parsed = compute.memory_limit ? table : table.loaded();
    check_coordinates(parsed, positions.index, dtype);
    rows.push_back(in_angles_of(positions.index, table, std::make_unique<RowsWithGaps>(parsed, dtype)));
  }
  return rows;
}

std::vector<Distance> units_of_lengths(const std::vector<std::optional<Table>>& columns, Unit given,
                                       const PositionOptions& options, const Positions& positions) {
  std::vector<Distance> units(columns.size(), {1, Unit::none});
  bool is_given_used = given == Unit::none;
  std::optional<std::size_t> contradicted;
  for (std::size_t i = 0; const std::optional<Table>& column : columns) {
    Distance& unit = units[i++];
    if (!column) continue;
    const bool is_spherical = positions.index.metric == Metric::haversine;
    if (!is_spherical && !options.metric) require_unit_of_axes(*column, positions);
    const std::optional<Distance> own = is_spherical ? length_unit(*column) : std::nullopt;
    unit = own.value_or(Distance{1, given});
    is_given_used |= !own;
    if (unit.value != 1 || unit.unit != given) contradicted = i - 1;
    if (positions.is_sky && (unit.unit == Unit::m || unit.unit == Unit::km)) {
      fail<DataError>("{} has errors or radii in {}, but a distance on the sky is an angle", column->source(),
                      to_string(unit.unit));
    }
  }
  if (is_given_used || !contradicted) return units;
  const Distance& own = units[*contradicted];
  fail<OptionError>("the unit {} is given, but the column declares its own, {}{}; give no unit", to_string(given),
                    own.value == 1 ? "" : fmt::format("{} ", own.value), to_string(own.unit));
}

std::string unit_of_distances(Unit unit, const IndexOptions& index) {
  if (index.metric != Metric::haversine) return "";
  return std::string(to_string(unit != Unit::none ? unit : index.degrees ? Unit::deg : Unit::rad));
}

std::vector<double> read_lengths(const Table& column, std::string_view what) {
  const std::vector<Tally> tallies = tally_columns(column);
  require_quantities(column, tallies);
  if (tallies[0].min < 0) {
    const Index row = first_row_where(column, [](double x) { return x < 0 && !std::isinf(x); });
    fail<DataError>("{}: {} is 0 or more, not {}; if it stands for a missing value, name it with --missing-values",
                    column.locate(row, 0), what, column.text(row, 0));
  }
  return column.read_or_nan(0, column.rows()).to_vector<double>();
}

}  // namespace tandem
