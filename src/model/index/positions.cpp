#include "tandem/model/internal/positions.h"

#include <algorithm>

#include "io/bytes/text.h"
#include "io/table.h"
#include "tandem/io/choose.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/declared_units.h"
#include "tandem/model/internal/places.h"

namespace tandem {
namespace {

// The search for one table's coordinates.
struct CoordinateSearch {
  Table table;
  std::string_view remedy;         // How to name them.
  bool is_settled = false;         // If so, `table` has just the coordinates.
  std::vector<NamedPlace> places;  // The pairs of its columns that are named as places.

  bool has(PlaceSystem system) const { return std::ranges::count(places, system, &NamedPlace::system) > 0; }
};

CoordinateSearch start_search(const Table& table, const std::vector<std::string>& columns, std::string_view remedy,
                              const std::vector<std::optional<Table>>& others, bool expects_places) {
  CoordinateSearch search{table, remedy, !columns.empty() || table.names().empty(), {}};
  if (search.is_settled) {
    std::vector<Index> chosen = find_columns(table, columns.empty() ? std::vector<std::string>{":"} : columns);
    for (const std::optional<Table>& other : others) {
      if (!columns.empty() || !other || !share_rows(*other, table)) continue;
      std::erase_if(chosen, [&](Index col) { return table.file_columns()[col] == other->file_columns()[0]; });
    }
    search.table = table.select_columns(chosen);
    if (chosen.size() != 2) return search;
  }
  search.places = named_places(search.table.names());
  std::erase_if(search.places, std::mem_fn(&NamedPlace::is_offset));
  if (!expects_places && !search.is_settled) std::erase_if(search.places, std::mem_fn(&NamedPlace::is_doubtful));
  return search;
}

// The first system in which every table names places. Settled columns without such names go with any.
std::optional<PlaceSystem> common_system(const std::vector<CoordinateSearch>& searches, bool is_on_earth) {
  for (const PlaceSystem system : place_systems) {
    const auto has_it = [&](const CoordinateSearch& search) { return search.has(system); };
    const auto allows_it = [&](const CoordinateSearch& search) {
      return has_it(search) || (search.is_settled && search.places.empty());
    };
    if (is_on_earth && system != PlaceSystem::earth) continue;
    if (std::ranges::any_of(searches, has_it) && std::ranges::all_of(searches, allows_it)) return system;
  }
  return std::nullopt;
}

std::string names_of(const Table& table, const NamedPlace& place) {
  return list_in_quotes(table.select_columns({place.longitude, place.latitude}).names());
}

NamedPlace only_place(const CoordinateSearch& search, PlaceSystem system) {
  std::vector<NamedPlace> found = search.places;
  std::erase_if(found, [&](const NamedPlace& place) { return place.system != system; });
  std::ranges::stable_sort(found, {}, &NamedPlace::rank);
  if (found.size() == 1 || found[0].rank() < found[1].rank()) return found[0];
  fail<DataError>("{} has two positions, {} and also {}; to choose, {}", search.table.source(),
                  names_of(search.table, found[0]), names_of(search.table, found[1]), search.remedy);
}

[[noreturn]] void fail_to_find(const CoordinateSearch& search, std::string_view wanted) {
  const std::vector<std::string> names = search.table.names();
  std::vector<std::string> parts;
  for (Index col = 0; col < std::ssize(names); ++col) {
    if (is_sexagesimal_part(names, col)) parts.push_back(names[col]);
  }
  if (!parts.empty()) {
    fail<DataError>("{} has its angles in parts, {}, but an angle must be one number; add up the parts",
                    search.table.source(), list_in_quotes(parts));
  }
  for (const NamedPlace& place : named_places(names)) {
    if (!place.is_offset) continue;
    fail<DataError>("{} has {}, which are offsets and no position; to name its coordinates, {}", search.table.source(),
                    names_of(search.table, place), search.remedy);
  }
  fail<DataError>("{} has no columns named as {}, among {}; to name its coordinates, {}", search.table.source(), wanted,
                  list_in_quotes(names), search.remedy);
}

// Says why the tables have no system of places in common.
[[noreturn]] void fail_for_places(const std::vector<CoordinateSearch>& searches, Unit unit) {
  for (const CoordinateSearch& search : searches) {
    if (search.places.empty() && !search.is_settled) fail_to_find(search, "ra and dec, or lat and lon");
  }
  for (const CoordinateSearch& search : searches) {
    if (search.places.empty() || search.has(PlaceSystem::earth) || (unit != Unit::m && unit != Unit::km)) continue;
    fail<OptionError>("{} has {}, which are on the sky, but {} is for the Earth; give an angle, such as 1arcsec",
                      search.table.source(), names_of(search.table, search.places[0]), to_string(unit));
  }
  const CoordinateSearch& a = searches.front();
  const CoordinateSearch& b = searches.back();
  fail<DataError>("{} has {}, but {} has {}; convert one, or if they are of one system, {}", a.table.source(),
                  names_of(a.table, a.places[0]), b.table.source(), names_of(b.table, b.places[0]),
                  a.is_settled   ? b.remedy
                  : b.is_settled ? a.remedy
                                 : "pass --a-columns and --b-columns");
}

bool is_spherical_by_name(const std::vector<CoordinateSearch>& searches, Unit unit) {
  const auto has_places = [](const CoordinateSearch& search) { return !search.places.empty(); };
  const auto is_open = [](const CoordinateSearch& search) { return !search.is_settled; };
  const auto may_be_cartesian = [](const CoordinateSearch& search) {
    return search.is_settled ? search.places.empty() : !cartesian_columns(search.table).empty();
  };
  if (std::ranges::none_of(searches, has_places))
    return unit != Unit::none && !std::ranges::all_of(searches, may_be_cartesian);
  if (unit != Unit::none || !std::ranges::all_of(searches, may_be_cartesian)) return true;
  const bool has_named_own = std::ranges::any_of(
      searches, [&](const CoordinateSearch& search) { return !is_open(search) && !search.table.names().empty(); });
  if (has_named_own || !common_system(searches, false)) return false;
  const CoordinateSearch& both = *std::ranges::find_if(searches, has_places);
  fail<DataError>("{} has {} and also x and y; for the first give the distance a unit, or to choose, {}",
                  both.table.source(), names_of(both.table, both.places[0]), both.remedy);
}

void settle_places(const std::vector<CoordinateSearch>& searches, Unit unit, Positions& positions) {
  const bool is_on_earth = unit == Unit::m || unit == Unit::km;
  const std::optional<PlaceSystem> system = common_system(searches, is_on_earth);
  const auto is_on_sky = [](const CoordinateSearch& search) {
    return !search.places.empty() && !search.has(PlaceSystem::earth);
  };
  if (!system && (!std::ranges::all_of(searches, &CoordinateSearch::is_settled) ||
                  (is_on_earth && std::ranges::any_of(searches, is_on_sky)))) {
    fail_for_places(searches, unit);
  }
  positions.is_sky = system ? system != PlaceSystem::earth : std::ranges::any_of(searches, is_on_sky);
  std::vector<std::optional<bool>> orders;
  for (const CoordinateSearch& search : searches) {
    if (search.is_settled && search.table.cols() != 2) {
      fail<ShapeError>("{} has {}, but a place is a latitude and a longitude; to choose those, {}",
                       search.table.source(), counted(search.table.cols(), "coordinate"), search.remedy);
    }
    if (search.places.empty()) {
      positions.tables.push_back(search.table);
      orders.push_back(is_longitude_first(search.table.names()));
      continue;
    }
    const NamedPlace place = only_place(search, system.value_or(search.places[0].system));
    const auto [first, second] = std::minmax(place.latitude, place.longitude);
    positions.tables.push_back(search.table.select_columns({first, second}));
    orders.emplace_back(first == place.longitude);
  }
  // Columns whose names give no order have that of the other table, or else the latitude first.
  for (std::size_t i = 0; i < orders.size(); ++i) {
    if (!orders[i].value_or(orders[orders.size() - 1 - i].value_or(false))) continue;
    positions.tables[i] = positions.tables[i].select_columns({1, 0});
  }
}

// Chosen columns such as ra, dec and z are not lengths along three axes.
void require_no_angles_among(const CoordinateSearch& search) {
  if (!search.is_settled) return;
  for (const NamedPlace& place : named_places(search.table.names())) {
    if (place.is_doubtful || place.is_offset) continue;
    fail<OptionError>(
        "{} has the angles {} among {}; choose those two alone, or to take all as plain numbers, pass --metric "
        "euclidean",
        search.table.source(), names_of(search.table, place), counted(search.table.cols(), "coordinate"));
  }
}

// Only angles are converted. Other coordinates must not declare one unit in one table and another in the other.
void require_same_units(const Table& a, const Table& b) {
  const std::array units = {column_units(a), column_units(b)};
  for (Index col = 0; col < a.cols(); ++col) {
    const std::string first = usual_spelling(units[0][col]);
    const std::string second = usual_spelling(units[1][col]);
    if (first.empty() || second.empty() || first == second) continue;
    fail<DataError>(
        "{} has a coordinate in {}, but {} has it in {}; convert one, or to take the numbers as they stand, pass "
        "--metric euclidean",
        a.source(), in_quotes(first), b.source(), in_quotes(second));
  }
}

void settle_axes(const std::vector<CoordinateSearch>& searches, bool has_metric, Positions& positions) {
  for (const CoordinateSearch& search : searches) {
    positions.tables.push_back(search.is_settled ? search.table
                                                 : search.table.select_columns(cartesian_columns(search.table)));
    if (positions.tables.back().cols() > 0) continue;
    fail_to_find(search, has_metric ? "x and y" : "ra and dec, lat and lon, or x and y");
  }
  const Table& a = positions.tables.front();
  const Table& b = positions.tables.back();
  if (a.cols() != b.cols()) {
    fail<ShapeError>("{} has {}, but {} has {}; to choose them, pass --columns", a.source(),
                     counted(a.cols(), "coordinate"), b.source(), b.cols());
  }
  if (!has_metric) require_same_units(a, b);
}

void require_no_coordinate(const Table& column, const Positions& positions) {
  const Index position = column.file_columns()[0];
  for (const Table& table : positions.tables) {
    if (!share_rows(column, table) || std::ranges::count(table.file_columns(), position) == 0) continue;
    fail<OptionError>("{}: column {}{} is a coordinate, so it cannot hold errors, radii or weights too", table.source(),
                      position, column.names().empty() ? "" : " (" + in_quotes(column.names()[0]) + ")");
  }
}

}  // namespace

std::vector<Index> cartesian_columns(const Table& table) {
  const std::vector<std::string> names = table.names();
  std::vector<std::string> axes;
  for (const char* axis : {"x", "y", "z"}) {
    if (std::ranges::none_of(names, [&](const std::string& name) { return equal_ignoring_case(name, axis); })) break;
    axes.emplace_back(axis);
  }
  return axes.size() < 2 ? std::vector<Index>() : find_columns(table, axes);
}

Positions find_positions(const std::vector<Table>& tables, const PositionOptions& options, Unit unit,
                         const std::vector<std::optional<Table>>& others) {
  const bool expects_places = unit != Unit::none || options.metric == Metric::haversine;
  std::vector<CoordinateSearch> searches = {start_search(tables[0], options.a_columns,
                                                         tables.size() == 1 ? "pass --columns" : "pass --a-columns",
                                                         others, expects_places)};
  if (tables.size() > 1)
    searches.push_back(start_search(tables[1], options.b_columns, "pass --b-columns", others, expects_places));

  Positions positions{{}, options.index};
  const bool is_spherical = options.metric ? options.metric == Metric::haversine : is_spherical_by_name(searches, unit);
  positions.index.metric = is_spherical ? Metric::haversine : options.metric.value_or(Metric::euclidean);
  positions.index.degrees = is_spherical && options.degrees;
  positions.index.longitude_first = false;
  if (!options.metric && !is_spherical) std::ranges::for_each(searches, require_no_angles_among);
  require_unit_suits(unit, positions.index.metric);
  is_spherical ? settle_places(searches, unit, positions)
               : settle_axes(searches, options.metric.has_value(), positions);
  for (const std::optional<Table>& other : others) {
    if (other) require_no_coordinate(*other, positions);
  }
  return positions;
}

std::optional<Table> one_column(const Table& table, const std::string& name) {
  if (name.empty()) return std::nullopt;
  const std::vector<Index> found = find_columns(table, {name});
  if (found.size() != 1) fail<OptionError>("{} is {} columns, where one is needed", in_quotes(name), found.size());
  return table.select_columns(found);
}

}  // namespace tandem
