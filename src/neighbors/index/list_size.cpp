// Estimates the size of radius lists from a sample, before any are made.

#include <cmath>
#include <numeric>

#include "core/random.h"
#include "distributed/collectives.h"
#include "neighbors/index.h"

namespace tandem {
namespace {

// A lower bound on the mean count of all queries, whatever their distribution. If j of the sample reach some count, by
// Chernoff's bound fewer than j - sqrt(2 * 25 j) would be expected to only once in e^25 times.
double least_mean(std::vector<Index> sample) {
  std::ranges::sort(sample, std::greater());
  double sum = 0;
  for (std::size_t j = 1; j <= sample.size(); ++j) {
    const auto step = static_cast<double>(sample[j - 1] - (j < sample.size() ? sample[j] : 0));
    const auto reached = static_cast<double>(j);
    sum += step * std::max(0.0, reached - std::sqrt(50 * reached));
  }
  return sum / static_cast<double>(sample.size());
}

std::vector<Index> sampled_counts(const RadiusRequest& request, Index size, Random& random) {
  const RowSource& queries = request.queries;
  std::vector<Index> rows(size);
  for (Index& row : rows) row = random.below(queries.rows());
  std::ranges::sort(rows);
  const Matrix sample(size, queries.cols(), queries.dtype());
  for (Index i = 0; i < size; ++i) sample.copy_from(queries.read(rows[i], rows[i] + 1), {.at = i});

  SearchOptions options;
  if (const ProgressCallback& progress = request.options.progress) {
    options.progress = [&](const Progress& now) { return progress({"sampling", now.done, now.total}); };
  }
  std::vector<Index> counts = run_count({{request.index, MatrixSource(sample), options}, request.radius});
  if (request.options.exclude_own_row) {
    for (Index& count : counts) count = std::max<Index>(0, count - 1);
  }
  return counts;
}

}  // namespace

void refuse_lists_beyond(const RadiusRequest& request, std::size_t room, std::string_view store) {
  const Index queries = request.queries.rows();
  const auto bytes_per_mean = static_cast<double>(queries * (size_of(request.queries.dtype()) + sizeof(Index)));
  const auto is_too_large = [&](double mean) { return mean * bytes_per_mean > static_cast<double>(room); };

  Random random(0);
  bool is_in_doubt = is_too_large(static_cast<double>(request.index.rows));
  for (Index size = 256;; size *= 16) {
    is_in_doubt = is_in_doubt && 8 * size <= queries;
    if (!is_true_anywhere(request.index.cluster(), is_in_doubt)) return;
    const std::vector<Index> counts = sampled_counts(request, is_in_doubt ? size : 0, random);
    if (!is_in_doubt) continue;
    const double mean = static_cast<double>(std::reduce(counts.begin(), counts.end())) / static_cast<double>(size);
    if (is_too_large(least_mean(counts))) {
      fail<MemoryError>(
          "not enough {} for the rows within {:g}: about {:.0f} for each of {} queries need {:.0f} GiB, and "
          "there is room for {}; use a smaller radius or fewer queries at a time, or count them",
          store, request.radius, mean, queries, std::ceil(mean * bytes_per_mean / (1 << 30)), describe_bytes(room));
    }
    is_in_doubt = is_too_large(mean);
  }
}

}  // namespace tandem
