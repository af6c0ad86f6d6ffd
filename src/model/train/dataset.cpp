#include "model/train/dataset.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/random.h"
#include "io/bytes/text.h"
#include "model/preprocess/labels.h"
#include "nn/objective.h"

namespace tandem {

std::vector<GlobalStatistics::Position> GlobalStatistics::positions(const std::vector<Index>& own_rows) const {
  std::vector<Position> positions(own_rows.size());
  for (int rank = 0; const std::vector<Index>& rows : all_gather(cluster_, own_rows)) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rank < cluster_.rank()) positions[i].first += rows[i];
      positions[i].total += rows[i];
    }
    ++rank;
  }
  return positions;
}

Dataset Dataset::select_rows(const std::vector<Index>& rows) const {
  Dataset chosen{features.select_rows(rows), targets.select_rows(rows), global};
  for (std::size_t i = 0; i < rows.size() && !weights.empty(); ++i) chosen.weights.push_back(weights[rows[i]]);
  return chosen;
}

Dataset Dataset::slice(Index begin, Index end) const {
  Dataset part{features.slice(begin, end), targets.slice(begin, end), global};
  if (!weights.empty()) part.weights.assign(weights.begin() + begin, weights.begin() + end);
  return part;
}

std::vector<Index> Dataset::classes(const std::vector<std::string>& labels) const {
  std::vector<Index> codes = encode_labels(targets, labels);
  if (const Index row = std::ranges::find(codes, unknown_label) - codes.begin(); row < targets.rows()) {
    fail<DataError>("{}: no training row has the label {}", targets.locate(row, 0), in_quotes(targets.text(row, 0)));
  }
  return codes;
}

bool Dataset::has_whole_weights() const {
  return !global.any(std::ranges::any_of(weights, [](double weight) { return weight != std::floor(weight); }));
}

double Dataset::effective_rows() const {
  return global.sum(has_whole_weights() ? counted_rows(weights, rows()) : static_cast<double>(rows()));
}

Examples Dataset::sample(Index count) const {
  const auto [first, total] = global.position(rows());
  count = std::min(count, total);
  std::vector<Index> own;
  Random random(0);
  for (Index i = 0; i < count; ++i) {
    const Index begin = i * total / count;
    const Index row = begin + random.below((i + 1) * total / count - begin) - first;
    if (row >= 0 && row < rows()) own.push_back(row);
  }
  const Cluster& cluster = global.cluster();
  const auto gathered = [&](const Table& table) {
    return cluster.size() == 1 ? table : Table(all_gather_rows(cluster, read_all(table).to(Dtype::float64)));
  };
  return {gathered(features.select_rows(own).table()), gathered(targets.select_rows(own))};
}

}  // namespace tandem
