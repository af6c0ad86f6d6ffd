// Files that another program cuts short or overwrites while they are in use.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/mapped_file.h"
#include "io/bytes/bytes.h"
#include "io/fixtures.h"
#include "io/formats/safetensors.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/result.h"
#include "tandem/model/internal/scaling.h"
#include "tandem/model/saved_index.h"

namespace tandem {
namespace {

using testing::ElementsAre;

class ChangedFiles : public FileTest {
 protected:
  static std::string repeated(const std::string& line) {
    std::string text = line;
    while (text.size() <= max_copied_bytes) text += text;
    return text.substr(0, (max_copied_bytes / line.size() + 1) * line.size());
  }

  // As cp does it, to the same file.
  void overwrite(std::string_view name, std::string_view content) const {
    std::ofstream(path(name), std::ios::binary) << content;
  }

  static testing::AssertionResult is_noticed(const std::function<void()>& action) {
    return throws<FileError>(action, "data was changed or cut short");
  }
};

TEST_F(ChangedFiles, ASmallTableKeepsItsValues) {
  const Table small = table("1,2\n3,4\n");
  for (const char* content : {"5,6\n7,8\n", ""}) {
    overwrite("data", content);
    EXPECT_THAT(numbers_of(small), ElementsAre(1, 2, 3, 4));
  }
}

TEST_F(ChangedFiles, EveryReadOfALargeTableNamesItsFile) {
  const std::string padding(1 << 16, ' ');
  for (const std::string& line : {"1,2" + padding + '\n', "1 1:1 2:2" + padding + '\n'}) {
    const std::string content = repeated(line);
    const Table large = table(content).slice(400, 410);
    const Table joined = Table::join({large, large});
    const auto writer = create_result(path("out.csv"), 1, {{.name = "kept", .texts = large.select_columns({0})}});
    std::ofstream(path("data"), std::ios::in).seekp(400 * std::ssize(line)) << '7';
    EXPECT_TRUE(is_noticed([&] { writer->write(0, std::vector{Matrix(1, 1, std::vector<Index>{0})}); }));
    EXPECT_TRUE(is_noticed([&] { read_all(large); }));
    std::filesystem::resize_file(path("data"), 0);
    EXPECT_TRUE(is_noticed([&] { large.text(0, 0); }));
    EXPECT_TRUE(is_noticed([&] { large.read_or_nan(0, 1); }));
    EXPECT_TRUE(is_noticed([&] { large.summarize(); }));
    EXPECT_TRUE(is_noticed([&] { large.where(0, "1"); }));
    EXPECT_TRUE(is_noticed([&] { read_all(joined); }));
  }
}

TEST_F(ChangedFiles, RowsThatWereReadStayAndRenamingIsHarmless) {
  const Matrix values(max_copied_bytes / 8, 1, std::vector<double>(max_copied_bytes / 8, 3));
  const auto writer = create_result(path("data.npy"), values.rows(), {{"x"}});
  writer->write(0, std::vector{values});
  writer->commit();
  std::filesystem::rename(path("data.npy"), path("data"));
  std::filesystem::create_hard_link(path("data"), path("alias"));
  const Table large = read_table(path("data"));
  std::filesystem::rename(file("other", "1"), path("data"));
  const Matrix last = large.read(large.rows() - 2, large.rows());
  overwrite("alias", "");
  EXPECT_THAT(last.to_vector<double>(), ElementsAre(3, 3));
  EXPECT_TRUE(is_noticed([&] { large.read(0, 1); }));
}

TEST_F(ChangedFiles, OfALargeStoredFileOnlyTheLeavesStayMappedAndTheyAreNotSavedOnceLost) {
  const Matrix leaves(max_copied_bytes / 8, 1, std::vector<double>(max_copied_bytes / 8));
  write_safetensors(path("data"), {{}, {{"tree0_leaves", leaves}, {"rows", Matrix(1, 1, std::vector{5.0})}}});
  const TensorFile stored = read_safetensors(load_bytes(path("data")));
  overwrite("data", "");
  EXPECT_EQ(stored.tensors.at("rows").at(0, 0), 5);
  EXPECT_TRUE(is_noticed([&] { write_safetensors(path("copy"), stored); }));
  EXPECT_FALSE(std::filesystem::exists(path("copy")));
}

TEST_F(ChangedFiles, AnIndexGivesTheSameAnswersOrNamesItsFile) {
  // It cuts the file short on getting its first rows.
  struct Saboteur final : RowSink {
    void write(Index /*first_row*/, std::span<const Matrix> /*parts*/) override {
      std::filesystem::resize_file(file, 0);
    }
    std::filesystem::path file;
  };
  constexpr Index cols = 128;
  const auto saved_and_loaded = [&](Index rows) {
    const Matrix points(rows, cols, Dtype::float64);
    std::ranges::fill(points.values<double>(), 1);
    points.set(7, 0, 5.0);
    const Table table(points);
    SavedIndex{NeighborIndex(points, {.algorithm = NeighborAlgorithm::brute}),
               {column_keys(table), {}, fit_scaling(table, Scale::none)}}
        .save(path("data"));
    return std::pair(SavedIndex::load(path("data")).index, points.row(7).clone());
  };

  const auto small = saved_and_loaded(100);
  overwrite("data", std::string(std::filesystem::file_size(path("data")), 'x'));
  EXPECT_EQ(small.first.search(small.second, 1).indices.at(0, 0), 7);

  const auto large = saved_and_loaded(max_copied_bytes / cols / 8);
  const NeighborIndex& index = large.first;
  const MatrixSource query(large.second);
  EXPECT_EQ(index.search(query, 1).indices.at(0, 0), 7);
  Saboteur saboteur;
  saboteur.file = path("data");
  EXPECT_TRUE(is_noticed([&] { index.search(query, 1, saboteur); }));
  EXPECT_TRUE(is_noticed([&] { index.search(query, 1); }));
  EXPECT_TRUE(is_noticed([&] { index.within(query, 1); }));
  EXPECT_TRUE(is_noticed([&] { index.own_rows()->read(0, 1); }));
}

TEST_F(ChangedFiles, LostPagesReadAsZerosAndOtherBusErrorsReachTheirOwnHandler) {
  const MappedFile mapped(file("data", std::string(1 << 17, 'x')));
  const InputFile foreign(path("data"));
  auto* const theirs = static_cast<volatile char*>(mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, foreign.descriptor(), 0));
  const auto lose_pages = [&] {
    std::signal(SIGBUS, [](int) { _exit(errno == EDOM ? 42 : 1); });
    mapped.require_unchanged();
    overwrite("data", "");
    if (mapped.bytes().back() != 0 || !is_noticed([&] { mapped.require_unchanged(); })) _exit(2);
    errno = EDOM;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    _exit(*theirs);
  };
  const pid_t child = fork();
  if (child == 0) lose_pages();
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 42 << 8);
  munmap(const_cast<char*>(theirs), 1);
}

}  // namespace
}  // namespace tandem
