#include "tandem/model/model.h"

#include "io/formats/safetensors.h"
#include "model/fixtures.h"
#include "model/store/stored.h"
#include "model/version_1.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

class ModelFile : public FileTest {
 protected:
  Model loaded(std::string_view bytes) const { return Model::load(file("model.tandem", bytes)); }
};

TEST_F(ModelFile, AVersion1RegressorStillOpens) {
  const Model model = loaded(version_1_regressor());
  EXPECT_EQ(model.task(), Task::regress);
  EXPECT_THAT(model.targets().names, ElementsAre("p", "q"));
  // (x, y) = (14, 1) scales to (2, -2), the hidden layer gives (2, 0), and the outputs are (7, -2).
  const Matrix predicted = model.predict(table("y,x\n1,14\n")).values;
  EXPECT_THAT(predicted.to_vector<double>(), ElementsAre(100 + 7 * 10, -2));
}

TEST_F(ModelFile, AVersion1ClassifierStillOpens) {
  const Model model = loaded(version_1_classifier());
  EXPECT_THAT(model.labels(), ElementsAre("no", "sí"));
  const auto [classes, probabilities] = model.predict(table("1\n-1\n"), {.probabilities = true});
  EXPECT_THAT(classes.to_vector<Index>(), ElementsAre(1, 0));
  EXPECT_NEAR(probabilities.at(0, 1), 1 / (1 + std::exp(-2)), 1e-15);
}

TEST_F(ModelFile, SavingAgainGivesTheSameBytes) {
  for (const std::string& bytes : {version_1_regressor(), version_1_classifier()}) {
    loaded(bytes).save(path("again"));
    // The same content, marked with the newest format version.
    EXPECT_EQ(read_file(path("again")), safetensors_bytes(read_safetensors(aligned_copy(bytes, "bytes"))));
    EXPECT_EQ(file_kind(path("again")), FileKind::model);
  }
  EXPECT_EQ(file_kind(file("table", "a,b,c,d,{\n")), FileKind::other);
}

TEST_F(ModelFile, ASavedModelPredictsExactlyAsBefore) {
  const Table data = table(landscape(100, 1));
  const Model model = train({data.select_columns({1, 2}), data.select_columns({4})},
                            {.hidden = {5}, .iterations = 5, .compute = {.device = "cpu"}})
                          .model;
  model.save(path("saved"));
  EXPECT_EQ(Model::load(path("saved")).predict(data).values.to_vector<double>(),
            model.predict(data).values.to_vector<double>());
}

TEST_F(ModelFile, PartsThatDoNotFitTogetherAreRefused) {
  const auto is_refused = [&](const std::function<void(TensorFile&)>& change, std::string_view part) {
    TensorFile content = read_safetensors(load_bytes(file("good", version_1_regressor())));
    change(content);
    write_safetensors(path("bad"), content);
    return throws<DataError>([&] { Model::load(path("bad")); }, part);
  };
  EXPECT_TRUE(is_refused([](TensorFile& f) { f.metadata["network"] = "dense(99999) dense(2)"; }, "'parameters'"));
  EXPECT_TRUE(is_refused([](TensorFile& f) { f.metadata["task"] = "dream"; }, "unknown task"));
  EXPECT_TRUE(is_refused([](TensorFile& f) { f.metadata["feature_names"] = "[\"x\"]"; }, "do not fit"));
  EXPECT_TRUE(is_refused([](TensorFile& f) { f.tensors.erase("target_offsets"); }, "lacks the tensor"));
  EXPECT_TRUE(is_refused([](TensorFile& f) { f.tensors["parameters"].set(0, 0, NAN); }, "finite"));
  EXPECT_TRUE(throws<DataError>([&] { loaded("x,y\n1,2\n"); }, "is not a Tandem file"));
}

using ModelScore = ModelFile;

TEST_F(ModelScore, RegressionHasR2AndRmse) {
  // The predictions are (170, -2) and (110, 0).
  const Table data = table("x,y,p,q\n14,1,160,-2\n10,2,120,0\n");
  const Score score = loaded(version_1_regressor()).evaluate({data, data});
  EXPECT_THAT(score.r2, testing::Optional(DoubleNear((1 - 200.0 / 800 + 1) / 2, 1e-15)));
  EXPECT_THAT(score.rmse, testing::Optional(DoubleNear(std::sqrt(200.0 / 4), 1e-15)));
}

TEST_F(ModelScore, AnUnknownLabelCountsAsWrong) {
  const Table data = table("1,sí\n-1,no\n-1,sí\n1,maybe\n");
  const Score score = loaded(version_1_classifier()).evaluate({data.select_columns({0}), data.select_columns({1})});
  EXPECT_EQ(score.accuracy, 0.5);
  EXPECT_EQ(score.unknown_labels, 1);
}

TEST_F(ModelScore, MisuseIsNamed) {
  const Model model = loaded(version_1_regressor());
  EXPECT_EQ(model.predict(table("x,y\n")).values.rows(), 0);
  EXPECT_TRUE(throws<DataError>([&] { model.predict(table("x,z\n1,2\n")); }, "no column 'y'"));
  EXPECT_TRUE(throws<DataError>([&] { model.predict(table("x,y\n6e38,2\n")); }, "overflows"));
  EXPECT_TRUE(
      throws<OptionError>([&] { model.predict(table("x,y\n1,2\n"), {.probabilities = true}); }, "only a classifier"));
}

// These files are as a release wrote them. Every later one must open them: never change them.
std::filesystem::path version_2(const char* name) { return program_folder() / "test_data/version_2" / name; }

TEST(StoredFiles, ModelsAndIndexesOfVersion2Open) {
  const Table table = read_table(version_2("table.csv"));
  const Model ensemble = Model::load(version_2("ensemble.tandem"));
  EXPECT_TRUE(is_close(ensemble.predict(table.slice(2, 4)).values, {3.277737, 4.931183}, 1e-5));
  EXPECT_TRUE(is_close(ensemble.spread(table.slice(2, 4)), {0.059251, 0.207492}, 1e-5));
  const Table image = read_table(version_2("images.csv")).slice(0, 1);
  EXPECT_TRUE(is_close(Model::load(version_2("images.tandem")).predict(image, {true}).probabilities,
                       {0.443341, 0.556659}, 1e-5));
  const SavedIndex saved = SavedIndex::load(version_2("index.tandem"));
  EXPECT_TRUE(is_close(saved.index.search(read_all(*saved.queries(table.slice(5, 6))), 1).distances, {std::sqrt(31.25)},
                       1e-15));
}

TEST(StoredFiles, ACheckpointOfVersion2Resumes) {
  const TemporaryFolder folder;
  const Table table = read_table(version_2("table.csv")).slice(0, 3);
  const Training training =
      train({table.select_columns({0, 1}), table.select_columns({2})}, {.hidden = {2},
                                                                        .solver = "rprop",
                                                                        .iterations = 5,
                                                                        .checkpoint = folder / "c",
                                                                        .resume = version_2("checkpoint.tandem")});
  EXPECT_TRUE(is_close(training.model.predict(table).values, {2.221564, 2.836080, 3.989737}, 1e-5));
}

}  // namespace
}  // namespace tandem
