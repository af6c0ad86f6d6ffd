#include "tandem/spatial/cluster_sizes.h"

#include "core/random.h"
#include "distributed/ranks.h"

namespace tandem {
namespace {

Matrix label_column(const std::vector<Index>& labels) { return {std::ssize(labels), 1, labels}; }

ON_EVERY_DEVICE(ClusterSizes);

TEST_P(ClusterSizes, SmallClustersBecomeNoise) {
  const DbscanClusters all{label_column({0, 1, -1, 2, 1, 2, 2, 3}).to(device()),
                           label_column({0, 1, 3, 6, 7}).to(device()), 4};
  EXPECT_EQ(cluster_sizes(all.labels, all.count), (std::vector<Index>{1, 2, 3, 1}));
  const DbscanClusters large = without_small_clusters(all, 2);
  EXPECT_EQ(large.count, 2);
  EXPECT_EQ(large.labels.to_vector<Index>(), (std::vector<Index>{-1, 0, -1, 1, 0, 1, 1, -1}));
  EXPECT_EQ(large.core_rows.to_vector<Index>(), (std::vector<Index>{1, 3, 6}));
  EXPECT_EQ(large.labels.device(), device());
  EXPECT_EQ(without_small_clusters(all, 4).core_rows.rows(), 0);
  EXPECT_TRUE(throws<DataError>([&] { cluster_sizes(all.labels, 3); }, "3 is no label of 3 clusters"));
}

TEST(ClusterSizesOnRanks, AreThoseOfOneProcess) {
  for (const Index count : {0, 1, 2, 60}) {
    std::vector<Index> labels(200);
    std::ranges::generate(labels, [&, random = Random(count)]() mutable { return random.below(count + 1) - 1; });
    const Matrix all = label_column(labels);
    const DbscanClusters expected = without_small_clusters({all, label_column({}), count}, 4);
    for (const int size : {2, 3, 5}) {
      on_ranks(size, [&](const Cluster& ranks) {
        const Matrix own = own_rows(all, ranks);
        EXPECT_EQ(all_gather_lists(ranks, cluster_sizes(own, count, ranks)), cluster_sizes(all, count));
        const DbscanClusters large = without_small_clusters({own, label_column({}), count}, 4, ranks);
        EXPECT_EQ(large.count, expected.count);
        EXPECT_EQ(large.labels.to_vector<Index>(), own_rows(expected.labels, ranks).to_vector<Index>());
      });
    }
  }
}

}  // namespace
}  // namespace tandem
