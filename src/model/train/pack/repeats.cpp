#include "model/train/pack/repeats.h"

#include <functional>
#include <string_view>

#include "core/random.h"
#include "core/threads.h"
#include "matrix/matrix.h"
#include "model/train/dataset.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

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

// The chance that two rows would have the same inputs, if the columns were independent.
double chance_of_match(const Matrix& inputs, const std::vector<Index>& distinct) {
  std::vector<Index> rows = stratified_sample(std::ssize(distinct), 1024);
  for (Index& row : rows) row = distinct[row];
  const Matrix sample(std::ssize(rows), inputs.cols(), inputs.dtype());
  gather_rows(inputs, Matrix(1, std::ssize(rows), rows), sample);
  const Matrix columns = transpose(sample);
  double chance = 1;
  for (Index col = 0; col < columns.rows(); ++col) {
    std::vector<double> values = columns.row(col).to_vector<double>();
    std::ranges::sort(values);
    Index pairs = 0;
    for (Index i = 1, run = 0; i < std::ssize(values); ++i) pairs += run = values[i] == values[i - 1] ? run + 1 : 0;
    chance *= 2 * static_cast<double>(pairs) / static_cast<double>(sample.rows() * (sample.rows() - 1));
  }
  return chance;
}

}  // namespace

std::vector<std::int32_t> first_of_repeats(const Matrix& inputs, const Matrix& targets, Index fewest_distinct) {
  std::vector<HashedRow> hashed(inputs.rows());
  add_to_hashes(inputs, hashed);
  add_to_hashes(targets, hashed);
  std::ranges::sort(hashed);
  std::vector<std::int32_t> firsts(hashed.size());
  for (std::size_t i = 0; i < hashed.size(); ++i) {
    const bool is_copy = i > 0 && hashed[i].first == hashed[i - 1].first;
    firsts[hashed[i].second] = is_copy ? firsts[hashed[i - 1].second] : hashed[i].second;
  }
  std::vector<Index> distinct;
  for (Index row = 0; row < inputs.rows(); ++row) {
    if (firsts[row] == row) distinct.push_back(row);
  }
  const Index copies = inputs.rows() - std::ssize(distinct);
  if (copies == 0 || std::ssize(distinct) < fewest_distinct) return {};
  const auto rows = static_cast<double>(inputs.rows());
  const double by_chance = rows * rows / 2 * chance_of_match(inputs, distinct);
  return static_cast<double>(copies) > 4 * by_chance ? firsts : std::vector<std::int32_t>();
}

}  // namespace tandem
