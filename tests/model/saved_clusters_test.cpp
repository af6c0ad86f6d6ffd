#include "tandem/model/internal/saved_clusters.h"

#include <numbers>

#include "io/formats/safetensors.h"
#include "model/fixtures.h"
#include "spatial/hdbscan_reference.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/saved_index.h"

namespace tandem {
namespace {

class SavedClustersTest : public FileTest {
 protected:
  static SavedClusters clusters_of(const Table& rows, const HdbscanOptions& options, const IndexOptions& space = {}) {
    const SavedIndex saved = index_table(rows, {}, Scale::none, space, {.device = "cpu"}, rows, 1);
    return {saved, Hdbscan(saved.index, options)};
  }

  // What tests/data/version_5/clusters.tandem holds.
  SavedClusters sample() const {
    SavedClusters saved = clusters_of(
        table("x,y\n0,0\n1,0\n0,1\n1,1\n3,1\n20,0\n20,0\n20,0\n21,0\n40,40\n9,9\n9,10\n9,11\n"),
        {.min_cluster_size = 3, .min_samples = 2, .selection_epsilon = 0.5, .max_cluster_size = 9, .alpha = 2});
    saved.left_out_labels = {-3};
    return saved;
  }

  static void expect_sample(const SavedClusters& saved) {
    const Memberships& memberships = saved.clusters.memberships();
    EXPECT_THAT(labels_of(memberships), testing::ElementsAre(0, 0, 0, 0, 0, 1, 1, 1, 1, -1, 2, 2, 2));
    EXPECT_THAT(probabilities_of(memberships), testing::ElementsAre(1, 1, 1, 1, 0.5, 1, 1, 1, 1, 0, 1, 1, 1));
    EXPECT_THAT(saved.left_out_labels, testing::ElementsAre(-3));
    const HdbscanOptions& options = saved.clusters.options();
    EXPECT_EQ(std::tie(options.min_cluster_size, options.min_samples, options.selection_epsilon,
                       options.max_cluster_size, options.alpha),
              std::tuple(3, 2, 0.5, 9, 2));
  }
};

TEST_F(SavedClustersTest, ClustersOpenAsTheyWereSaved) {
  const SavedClusters saved = sample();
  saved.save(path("saved"));
  EXPECT_EQ(read_file(path("saved")), saved.to_bytes());
  const SavedClusters loaded = SavedClusters::load(path("saved"));
  expect_sample(loaded);
  EXPECT_EQ(loaded.to_bytes(), saved.to_bytes());
  EXPECT_THAT(labels_of(loaded.predict(table("y,x\n0,19\n10,8\n-99,0\n"))), testing::ElementsAre(1, 2, -1));
}

TEST_F(SavedClustersTest, AFileOfVersion5Opens) {
  expect_sample(SavedClusters::load(program_folder() / "test_data/version_5/clusters.tandem"));
}

TEST_F(SavedClustersTest, EveryOptionAndOneRowAreKept) {
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const Table rows(nested_blobs(1 + 5 * seed, 2, seed % 2 == 0 ? Dtype::float32 : Dtype::float64, seed));
    const SavedClusters saved = clusters_of(rows, random_hdbscan_options(random, rows.rows()));
    const Hdbscan loaded = SavedClusters::from_bytes(saved.to_bytes()).clusters;
    EXPECT_EQ(labels_of(loaded.memberships()), labels_of(saved.clusters.memberships()));
    EXPECT_EQ(probabilities_of(loaded.memberships()), probabilities_of(saved.clusters.memberships()));
    EXPECT_EQ(loaded.options().selection, saved.clusters.options().selection);
    EXPECT_EQ(loaded.options().allow_single_cluster, saved.clusters.options().allow_single_cluster);
  }
}

TEST_F(SavedClustersTest, ClustersOnTheSphereOpenInEitherUnit) {
  constexpr double degree = std::numbers::pi / 180;
  const Matrix places = nested_blobs(300, 2, Dtype::float64, 3, 0.25);
  const Matrix queries = nested_blobs(400, 2, Dtype::float64, 3);
  Matrix in_other_unit = queries.clone();
  for (double& angle : in_other_unit.values<double>()) angle *= degree;
  const SavedClusters saved =
      clusters_of(Table(places), {.selection_epsilon = 0.3}, {.metric = Metric::haversine, .degrees = true});
  ASSERT_GT(saved.clusters.count(), 1);
  saved.save(path("degrees"));

  const SavedClusters radians = load_clusters(path("degrees"), Angles::radians);
  EXPECT_EQ(probabilities_of(radians.clusters.memberships()), probabilities_of(saved.clusters.memberships()));
  EXPECT_EQ(radians.clusters.options().selection_epsilon, 0.3 * degree);
  EXPECT_EQ(radians.clusters.dbscan_clustering(0.4 * degree).to_vector<Index>(),
            saved.clusters.dbscan_clustering(0.4).to_vector<Index>());
  const Memberships expected = saved.predict(Table(queries));
  const Memberships found = radians.predict(Table(in_other_unit));
  EXPECT_EQ(labels_of(found), labels_of(expected));
  EXPECT_TRUE(is_close(found.probabilities, probabilities_of(expected), 1e-12));

  SavedClusters{in_radians(saved.rows), saved.clusters}.save(path("radians"));
  EXPECT_EQ(read_file(path("radians")), radians.to_bytes());
  EXPECT_EQ(load_clusters(path("radians"), Angles::degrees).to_bytes(), saved.to_bytes());
}

TEST_F(SavedClustersTest, EachKindOfFileIsToldFromTheOthers) {
  const SavedClusters saved = sample();
  saved.save(path("saved"));
  EXPECT_EQ(file_kind(path("saved")), FileKind::clusters);
  EXPECT_EQ(SavedIndex::load(path("saved")).to_bytes(), saved.rows.to_bytes());
  EXPECT_TRUE(throws<DataError>([&] { Model::load(path("saved")); }, "as a model: it holds 'clusters'"));
  EXPECT_TRUE(throws<DataError>([&] { SavedClusters::from_bytes(saved.rows.to_bytes()); }, "it holds an 'index'"));
}

TEST_F(SavedClustersTest, AFileThatIsDamagedOrAtOddsWithItselfIsRefused) {
  const SavedClusters saved = sample();
  const auto is_refused = [&](const std::function<void(TensorFile&)>& change, std::string_view part) {
    TensorFile content = read_safetensors(load_bytes(file("sound", saved.to_bytes())));
    for (auto& [name, tensor] : content.tensors) tensor = tensor.clone();
    change(content);
    write_safetensors(path("changed"), content);
    return throws<DataError>([&] { SavedClusters::load(path("changed")); }, part);
  };
  const auto with = [](const char* name, Index row, double value) {
    return [=](TensorFile& content) { content.tensors.at(name).set(row, 0, value); };
  };
  EXPECT_TRUE(is_refused(with("edges", 3, 13), "a row outside 0:13"));
  EXPECT_TRUE(is_refused(with("edges", 3, -1), "a row outside 0:13"));
  for (const double weight : {-1.0, 99.0, double{NAN}, HUGE_VAL}) {
    EXPECT_TRUE(is_refused(with("edge_weights", 0, weight), "weights do not rise"));
    EXPECT_TRUE(is_refused(with("core_distances", 4, weight), "core distance of row 4"));
  }
  for (Index edge = 1; edge < 12; ++edge) {
    const auto repeat = [&](TensorFile& content) {
      const Matrix& edges = content.tensors.at("edges");
      edges.row(edge).copy_from(edges.row(edge - 1));
    };
    EXPECT_TRUE(is_refused(repeat, "has a cycle")) << edge;
  }
  EXPECT_TRUE(is_refused(with("min_cluster_size", 0, 0), "min_cluster_size must be"));
  EXPECT_TRUE(is_refused(with("min_samples", 0, 14), "only 13 rows"));
  EXPECT_TRUE(is_refused(with("left_out_labels", 0, 1), "rows do not fit"));
  EXPECT_TRUE(is_refused([](TensorFile& content) { content.metadata["edges_in_degrees"] = "yes"; }, "degrees"));
  EXPECT_TRUE(is_refused([](TensorFile& content) { content.metadata.erase("cluster_selection"); }, "lack"));
  EXPECT_TRUE(
      is_refused([](TensorFile& content) { content.tensors["file_rows"] = Matrix(1, 13, std::vector<Index>(13, 14)); },
                 "rows do not fit"));
  for (const char* name : {"edges", "edge_weights", "core_distances", "alpha"}) {
    EXPECT_TRUE(is_refused([&](TensorFile& content) { content.tensors.erase(name); }, name));
    EXPECT_TRUE(is_refused([&](TensorFile& content) { content.tensors[name] = Matrix(0, 1); }, name));
  }
  std::string bytes = saved.to_bytes();
  bytes[bytes.size() - 9] ^= 1;
  EXPECT_TRUE(throws<DataError>([&] { SavedClusters::from_bytes(bytes); }, "damaged"));
}

}  // namespace
}  // namespace tandem
