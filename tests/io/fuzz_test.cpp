// Damaged files must be read or refused: anything but success or an Error, such as a crash, fails.

#include <array>

#include "core/mapped_file.h"
#include "core/random.h"
#include "io/fixtures.h"
#include "model/version_1.h"
#include "tandem/model/model.h"
#include "tandem/model/saved_clusters.h"

namespace tandem {
namespace {

Index fuzz_rounds() {
  const char* rounds = std::getenv("TANDEM_FUZZ_ROUNDS");
  return rounds == nullptr ? 500 : std::stoll(rounds);
}

void mutate(std::string& bytes, Random& random) {
  static constexpr std::array tokens = {"\"",
                                        ",",
                                        ";",
                                        "\t",
                                        " ",
                                        "\n",
                                        "\r",
                                        "#",
                                        "'",
                                        "(",
                                        ")",
                                        "[",
                                        "]",
                                        "{",
                                        "-",
                                        "0",
                                        "1",
                                        "9",
                                        "e",
                                        "nan",
                                        "\xff",
                                        "\xc3",
                                        "\\",
                                        "True",
                                        "4294967296",
                                        "9223372036854775807",
                                        "\xff\xff\xff\x7f"};
  const auto pick = [&](std::size_t count) { return static_cast<std::size_t>(random.bits() % count); };
  const std::size_t at = pick(bytes.size() + 1);
  const std::string_view token = tokens[pick(tokens.size())];
  switch (random.below(8)) {
    case 0: bytes.resize(at); break;
    case 1: bytes.erase(at, 1 + pick(8)); break;
    case 2: bytes.insert(at, token); break;
    case 3: bytes.insert(at, bytes.substr(pick(bytes.size() + 1), pick(32))); break;
    case 4: bytes.replace(at, 1, 1, static_cast<char>(random.bits())); break;
    case 5:
      bytes.replace(std::min(bytes.find_first_of("0123456789", at), bytes.size()), 1, 1,
                    static_cast<char>('0' + pick(10)));
      break;
    default: bytes.replace(at, token.size(), token);
  }
}

void use_table(const std::filesystem::path& path) {
  const Table table = read_table(path);
  EXPECT_EQ(table.summarize().size(), table.cols());
  if (table.rows() > 0) table.where(0, table.text(table.rows() - 1, table.cols() - 1));
  EXPECT_EQ(read_all(table.select_columns({0})).rows(), table.rows());
  EXPECT_EQ(read_all(table).cols(), table.cols());
}

std::string stored_sample(const std::string& name) {
  return std::string(MappedFile(program_folder() / "test_data/version_1" / name).bytes());
}

class Fuzz : public FileTest {
 protected:
  // `finish` is applied to a file after the damage.
  void fuzz(const std::vector<std::string>& samples, const std::function<void(const std::filesystem::path&)>& use,
            const std::function<void(std::string&)>& finish = {}) const {
    Random random(1);
    Index refused = 0;
    for (Index round = 0; round < fuzz_rounds(); ++round) {
      std::string bytes = samples[round % samples.size()];
      for (Index count = 1 + random.below(3); count > 0; --count) mutate(bytes, random);
      if (finish) finish(bytes);
      try {
        use(file("damaged", bytes));
      } catch (const Error&) {
        ++refused;
      } catch (const std::exception& error) {
        FAIL() << "round " << round << ": " << error.what() << " on " << testing::PrintToString(bytes);
      }
    }
    EXPECT_GT(refused, 0);
  }
};

TEST_F(Fuzz, Text) {
  fuzz({"x,y,z\n1.5,-2,3e4\n4,5,6\n", "\xef\xbb\xbf\"a b\";c\r\n1,5;\"x \"\"y\"\"\r\nz\"\r\n2;é\r\n",
        "# title\n#u g\n  1  2\n\n3\t4 \n", "sep=|\rTitle\ra|b|\r1|2|\r", gzipped("a\tb\n1\t2\n")},
       use_table);
}

TEST_F(Fuzz, Npy) {
  const std::string data = raw_bytes<float>({1, 2, 3, 4, 5, 6});
  fuzz({npy_file("'<f4'", "(2, 3)", data), npy_file("'>i2'", "(2, 3, 2)", data, /*is_fortran_order=*/true),
        npy_file("'<f8'", "(0, 3)", ""), npy_file("'<U2'", "(3,)", data),
        npy_file("[('a', '<f2', (2,)), ('', '|V2'), ('b', '|S2')]", "(3,)", data)},
       use_table);
}

TEST_F(Fuzz, Idx) {
  const std::string images = idx_file(0x08, {2, 2, 2}, "abcdefgh");
  fuzz({images, gzipped(images), idx_file(0x0e, {1}, "abcdefgh"), idx_file(0x0b, {0, 2}, "")}, use_table);
}

// With a correct checksum, the damage reaches the checks behind it.
void seal(std::string& bytes) {
  bytes.resize(std::max<std::size_t>(bytes.size(), 4) - 4);
  const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  bytes += raw_bytes<std::uint32_t>({static_cast<std::uint32_t>(sum)});
}

TEST_F(Fuzz, Model) {
  const auto use = [](const std::filesystem::path& path) {
    const Model model = Model::load(path);
    const Index cols = std::ssize(model.features().positions);
    EXPECT_EQ(model.predict(Table(Matrix(1, cols, std::vector<double>(cols)))).values.rows(), 1);
  };
  fuzz({version_1_regressor(), version_1_classifier()}, use);
  fuzz({version_1_regressor(), version_1_classifier(), stored_sample("knn.tandem")}, use, seal);
}

TEST_F(Fuzz, Index) {
  const auto use = [](const std::filesystem::path& path) {
    const NeighborIndex index = SavedIndex::load(path).index;
    const Matrix query = Matrix(1, index.cols(), std::vector<double>(index.cols(), 0.5)).to(index.dtype());
    const std::vector<Index> rows = index.search(query, index.rows()).indices.to_vector<Index>();
    EXPECT_GE(std::ranges::min(rows), 0);
    EXPECT_LT(std::ranges::max(rows), index.rows());
  };
  fuzz({stored_sample("index.tandem")}, use, seal);
}

TEST_F(Fuzz, Clusters) {
  const auto use = [](const std::filesystem::path& path) {
    const Hdbscan clusters = SavedClusters::load(path).clusters;
    const NeighborIndex& index = clusters.index();
    const Matrix query = Matrix(1, index.cols(), std::vector<double>(index.cols(), 0.5)).to(index.dtype());
    EXPECT_LT(clusters.predict(MatrixSource(query)).labels.at<Index>(0, 0), clusters.count());
    EXPECT_EQ(std::ranges::max(clusters.memberships().labels.values<Index>()), clusters.count() - 1);
    EXPECT_EQ(clusters.medoids().size(), clusters.count());
    EXPECT_EQ(clusters.dbscan_clustering(1).rows(), index.rows());
  };
  fuzz({read_file(program_folder() / "test_data/version_5/clusters.tandem")}, use, seal);
}

}  // namespace
}  // namespace tandem
