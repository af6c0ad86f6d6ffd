#include "tandem/model/internal/guess_task.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/fail.h"

namespace tandem {

Task guess_task(const Table& targets, bool are_called_labels, const Cluster& cluster) {
  if (!are_called_labels && targets.cols() > 1) return Task::regress;
  std::vector<double> numbers = targets.read_or_nan(0, targets.rows()).to_vector<double>();
  std::erase_if(numbers, [](double value) { return std::isnan(value); });
  const auto is_fraction = [](double value) { return value != std::floor(value); };
  if (!are_called_labels && cluster.sum(std::ranges::count_if(numbers, is_fraction)) > 0) return Task::regress;
  // Numbers that seldom repeat may be classes of a row or two each, or values to predict.
  const Index distinct = std::ssize(std::set(numbers.begin(), numbers.end()));
  if (cluster.sum(distinct > 10 && distinct > targets.rows() / 2 ? 1 : 0) < cluster.size()) return Task::classify;
  fail<DataError>("{}: most rows have a number of their own; pass --task regress or --task classify", targets.source());
}

}  // namespace tandem
