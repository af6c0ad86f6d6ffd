#include "model/preprocess/repeats.h"

#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <string_view>
#include <utility>

#include "core/random.h"
#include "core/threads.h"
#include "matrix/matrix.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

constexpr Index most_values = 1 << 22;  // Networks cannot learn many rows of a larger table by heart.

using HashedRow = std::pair<std::uint64_t, std::int32_t>;

void add_to_hashes(const Matrix& values, std::vector<HashedRow>& hashed) {
  const Index block = 64 * rows_per_task(values.cols());
  for (Index first = 0; first < values.rows(); first += block) {
    const Matrix rows = on_host(values.slice(first, std::min(values.rows(), first + block)));
    const std::size_t width = rows.bytes() / rows.rows();
    const std::string_view bytes(host_data<char>(rows), rows.bytes());
    parallel_blocks(rows.rows(), rows_per_task(rows.cols()), [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        auto& [hash, number] = hashed[first + row];
        hash = Random(hash).bits() ^ std::hash<std::string_view>()(bytes.substr(row * width, width));
        number = static_cast<std::int32_t>(first + row);
      }
    });
  }
}

// For each column, the chance that two of the `distinct` rows have the same value.
std::vector<double> chances_of_match(const Matrix& inputs, const std::vector<Index>& distinct) {
  const std::vector<Index> rows = stratified_sample_of(distinct, 1024);
  const Matrix sample(std::ssize(rows), inputs.cols(), inputs.dtype());
  gather_rows(inputs, Matrix(1, std::ssize(rows), rows), sample);
  const Matrix columns = transpose(sample);
  std::vector<double> chances;
  for (Index col = 0; col < columns.rows(); ++col) {
    std::vector<double> values = columns.row(col).to_vector<double>();
    std::ranges::sort(values);
    Index pairs = 0;
    for (Index i = 1, run = 0; i < std::ssize(values); ++i) pairs += run = values[i] == values[i - 1] ? run + 1 : 0;
    chances.push_back(2 * static_cast<double>(pairs) / static_cast<double>(sample.rows() * (sample.rows() - 1)));
  }
  return chances;
}

double product_of(std::span<const double> factors) {
  return std::accumulate(factors.begin(), factors.end(), 1.0, std::multiplies());
}

// The chance that two rows would have the same inputs, if the columns were independent.
double chance_of_match(const Matrix& inputs, const std::vector<Index>& distinct) {
  return product_of(chances_of_match(inputs, distinct));
}

using Firsts = std::vector<std::int32_t>;

Firsts first_of_equals(std::initializer_list<Matrix> parts) {
  std::vector<HashedRow> hashed(parts.begin()->rows());
  for (const Matrix& part : parts) add_to_hashes(part, hashed);
  std::ranges::sort(hashed);
  Firsts firsts(hashed.size());
  for (std::size_t i = 0; i < hashed.size(); ++i) {
    const bool is_copy = i > 0 && hashed[i].first == hashed[i - 1].first;
    firsts[hashed[i].second] = is_copy ? firsts[hashed[i - 1].second] : hashed[i].second;
  }
  return firsts;
}

std::vector<Index> distinct_rows(const Firsts& firsts) {
  std::vector<Index> distinct;
  for (Index row = 0; row < std::ssize(firsts); ++row) {
    if (firsts[row] == row) distinct.push_back(row);
  }
  return distinct;
}

Firsts if_beyond_chance(const Firsts& firsts, const Matrix& inputs, Index fewest_distinct) {
  const std::vector<Index> distinct = distinct_rows(firsts);
  const Index copies = inputs.rows() - std::ssize(distinct);
  if (copies == 0 || std::ssize(distinct) < fewest_distinct) return {};
  const auto rows = static_cast<double>(inputs.rows());
  const double by_chance = rows * rows / 2 * chance_of_match(inputs, distinct);
  return static_cast<double>(copies) > 4 * by_chance ? firsts : Firsts();
}

Matrix lattice_cells(const Matrix& inputs, double cell, double shift) {
  Matrix cells = inputs.clone();
  for (double& value : cells.values<double>()) value = std::floor(value / cell + shift);
  return cells;
}

// A second lattice joins the rows that a wall of the first has parted.
Firsts first_in_cell(const Matrix& inputs, double cell) {
  Firsts firsts = first_of_equals({lattice_cells(inputs, cell, 0.25)});
  const Firsts shifted = first_of_equals({lattice_cells(inputs, cell, 0.75)});
  for (std::size_t row = 0; row < firsts.size(); ++row) {
    const std::int32_t first = firsts[row];
    firsts[row] = firsts[std::cmp_equal(first, row) ? shifted[row] : first];
  }
  return firsts;
}

// Rows that are joined into groups, each of which is known by its first row.
class RowGroups {
 public:
  explicit RowGroups(Index rows) : parents_(rows) { std::iota(parents_.begin(), parents_.end(), 0); }

  std::int32_t first_of(Index row) {
    while (parents_[row] != row) row = parents_[row] = parents_[parents_[row]];
    return parents_[row];
  }

  void join(Index a, Index b) {
    const std::int32_t own = first_of(a), other = first_of(b);
    parents_[std::max(own, other)] = std::min(own, other);
  }

 private:
  Firsts parents_;
};

// Each row with the first that has its hash, if that is another. A sort would take far longer than open addressing.
std::vector<std::pair<Index, Index>> matches_among(const std::vector<Index>& rows,
                                                   const std::vector<std::uint64_t>& hashes) {
  std::vector<std::pair<Index, Index>> matches;
  std::vector<std::int32_t> slots(std::bit_ceil(4 * rows.size()), -1);
  for (const Index row : rows) {
    std::size_t slot = hashes[row] & (slots.size() - 1);
    while (slots[slot] >= 0 && hashes[slots[slot]] != hashes[row]) slot = (slot + 1) & (slots.size() - 1);
    if (slots[slot] >= 0) {
      matches.emplace_back(row, slots[slot]);
    } else {
      slots[slot] = static_cast<std::int32_t>(row);
    }
  }
  return matches;
}

// A row's hash is the sum of its cells', so that some can be taken out of it.
void add_cell_hashes(const Matrix& columns, Index begin, Index end, int sign, std::vector<std::uint64_t>& hashes) {
  for (Index col = begin; col < end; ++col) {
    const std::uint64_t salt = Random(col).bits();
    for (std::size_t row = 0; const double value : columns.row(col).to_vector<double>())
      hashes[row++] += sign * Random(salt ^ std::bit_cast<std::uint64_t>(value)).bits();
  }
}

// Joins the rows that have the same targets and differ in one feature, where far more do so than chance gives.
RowGroups rows_one_feature_apart(const Matrix& inputs, const std::vector<Index>& first_columns, const Matrix& targets,
                                 const std::vector<Index>& distinct) {
  RowGroups groups(inputs.rows());
  const std::vector<double> chances = chances_of_match(inputs, distinct);
  const auto rows = static_cast<double>(distinct.size());
  // On a grid, such rows are there by design.
  if (product_of(chances) * rows > 0.4) return groups;
  const double pairs_of_equal_targets = rows * rows / 2 * chance_of_match(targets, distinct);
  const Matrix columns = transpose(on_host(inputs));
  std::vector<std::uint64_t> hashes = hashes_of_rows(targets);
  add_cell_hashes(columns, 0, columns.rows(), 1, hashes);
  for (std::size_t feature = 0; feature + 1 < first_columns.size(); ++feature) {
    const Index begin = first_columns[feature], end = first_columns[feature + 1];
    std::vector<std::uint64_t> of_others = hashes;
    add_cell_hashes(columns, begin, end, -1, of_others);
    const auto matches = matches_among(distinct, of_others);
    const double chance = product_of(std::span(chances).first(begin)) * product_of(std::span(chances).subspan(end));
    if (static_cast<double>(matches.size()) <= 4 * chance * pairs_of_equal_targets) continue;
    for (const auto& [row, first] : matches) groups.join(row, first);
  }
  return groups;
}

}  // namespace

Firsts first_of_repeats(const Matrix& inputs, const Matrix& targets, Index fewest_distinct) {
  return if_beyond_chance(first_of_equals({inputs, targets}), inputs, fewest_distinct);
}

std::vector<std::uint64_t> hashes_of_rows(const Matrix& values) {
  std::vector<HashedRow> hashed(values.rows());
  add_to_hashes(values, hashed);
  std::vector<std::uint64_t> hashes(hashed.size());
  std::ranges::transform(hashed, hashes.begin(), &HashedRow::first);
  return hashes;
}

bool repeats_by_chance(const Matrix& sample, Index rows) {
  if (sample.rows() < 2) return false;
  return chance_of_match(sample, stratified_sample(sample.rows(), sample.rows())) * static_cast<double>(rows) >= 0.01;
}

std::vector<Index> rows_absent_from(const Matrix& inputs, const Matrix& others) {
  std::vector<std::uint64_t> known = hashes_of_rows(inputs);
  std::ranges::sort(known);
  const std::vector<std::uint64_t> hashes = hashes_of_rows(others);
  std::vector<Index> absent(others.rows());
  std::iota(absent.begin(), absent.end(), 0);
  const auto is_known = [&](Index row) { return std::ranges::binary_search(known, hashes[row]); };
  if (std::ranges::any_of(absent, is_known) && !repeats_by_chance(inputs, inputs.rows()))
    std::erase_if(absent, is_known);
  return absent;
}

Firsts first_of_replicates(const Matrix& inputs, Index fewest_distinct) {
  if (inputs.size() > most_values) return {};
  const Matrix rows = on_host(inputs).to(Dtype::float64);
  const Firsts equals = first_of_equals({rows});
  const auto count = [](const Firsts& firsts) { return static_cast<double>(distinct_rows(firsts).size()); };
  for (const double cell : {0x1p-7, 0x1p-12, 0x1p-17}) {
    const Firsts near = first_in_cell(rows, cell);
    if (count(near) > 0.8 * count(equals)) break;
    // Rows that are merely dense go on merging in larger cells.
    if (count(first_in_cell(rows, 4 * cell)) < 0.8 * count(near)) continue;
    Firsts found = if_beyond_chance(near, lattice_cells(rows, cell, 0.25), fewest_distinct);
    if (!found.empty()) return found;
  }
  return if_beyond_chance(equals, rows, fewest_distinct);
}

Firsts first_of_reentries(const Matrix& inputs, const std::vector<Index>& first_columns, const Matrix& targets,
                          const Firsts& first_copies, Index fewest_distinct) {
  constexpr Index most_entries = 16, rows_per_reentry = 100;
  if (inputs.size() > most_values) return first_copies;
  const Firsts equals = first_copies.empty() ? first_of_equals({inputs, targets}) : first_copies;
  const std::vector<Index> distinct = distinct_rows(equals);
  if (std::ssize(distinct) <= fewest_distinct) return first_copies;
  RowGroups groups = rows_one_feature_apart(inputs, first_columns, targets, distinct);
  std::vector<Index> entries(equals.size());
  for (const Index row : distinct) ++entries[groups.first_of(row)];

  // Where rows are merely dense, each is one step from the next, and they make large groups.
  Index reentries = 0, dense = 0;
  for (const Index count : entries) (count > most_entries ? dense : reentries) += std::max<Index>(0, count - 1);
  if (reentries <= std::max(dense, std::ssize(distinct) / rows_per_reentry) ||
      std::ssize(distinct) - reentries < fewest_distinct)
    return first_copies;
  Firsts firsts = equals;
  for (std::int32_t& first : firsts) {
    if (entries[groups.first_of(first)] <= most_entries) first = groups.first_of(first);
  }
  return firsts;
}

std::vector<Index> rows_without_replicates(const Matrix& inputs) {
  constexpr Index fewest_distinct = 20;
  return distinct_rows(first_of_replicates(inputs, fewest_distinct));
}

}  // namespace tandem
