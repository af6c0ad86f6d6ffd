#include "tandem/model/internal/row_sample.h"

#include "core/random.h"
#include "distributed/collectives.h"

namespace tandem {

// One random row from each of equal stretches. A fixed stride could fall in step with a pattern in the file.
std::vector<Index> sample_of_rows(Index own_rows, Index most, const Cluster& ranks) {
  const std::vector<Index> starts = rank_offsets(ranks, own_rows);
  const Index count = std::min(most, starts.back());
  Random random(0);
  std::vector<Index> sample;
  for (Index stretch = 0; stretch < count; ++stretch) {
    const auto [begin, end] = equal_share(starts.back(), stretch, count);
    const Index row = begin + random.below(end - begin) - starts[ranks.rank()];
    if (row >= 0 && row < own_rows) sample.push_back(row);
  }
  return sample;
}

}  // namespace tandem
