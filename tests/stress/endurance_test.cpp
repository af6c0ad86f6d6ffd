// Long use, and memory that runs out.

#include <malloc.h>

#include "model/fixtures.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

ON_EVERY_DEVICE(EnduranceTest);

std::size_t heap_in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

TEST_P(EnduranceTest, AThousandFitsAndLookUpsLeaveNothingBehind) {
  const Matrix points = random_matrix(400, 3, 0).to(Device());
  const Matrix targets = random_matrix(400, 1, 1).to(Device());
  TrainOptions options{.hidden = {5}, .iterations = 1, .compute = {to_string(device()), dtype()}};
  const std::size_t on_device = device().memory_in_use();
  std::size_t settled = 0;
  for (Index round = 0; round < 1000; ++round) {
    if (round == 200) settled = heap_in_use();
    const Index rows = 300 + round % 100;
    options.solver = round % 2 == 0 ? "rprop" : "adam";
    train({Table(points.slice(0, rows)), Table(targets.slice(0, rows))}, options);
    NeighborIndex(MatrixSource(points.slice(0, rows)), device()).search(points.slice(0, 9), 4);
  }
  EXPECT_EQ(device().memory_in_use(), on_device);
  EXPECT_LT(heap_in_use(), settled + std::size_t{800} * 256);  // A driver's own heap comes and goes.
}

TEST_P(EnduranceTest, WhereverMemoryRunsOutItIsAnErrorAndAllIsReturned) {
  const Matrix points = random_matrix(3000, 3, 0).to(Device());
  const Examples examples{Table(points), Table(random_matrix(3000, 1, 1))};
  const std::vector<Index> expected = NeighborIndex(points).search(points, 4).indices.to_vector<Index>();
  const std::size_t on_device = device().memory_in_use();
  std::map<std::string, int> failures;
  std::map<std::string, int> successes;
  const auto attempt = [&](const std::string& name, const std::function<void()>& job) {
    try {
      job();
      ++successes[name];
    } catch (const MemoryError&) {
      ++failures[name];
    }
    EXPECT_EQ(device().memory_in_use(), on_device) << name;
  };

  for (std::size_t limit = 2000; limit < 3'000'000; limit += limit / 2) {
    attempt("look-up", [&] {
      EXPECT_EQ(NeighborIndex(MatrixSource(points), device().with_memory_limit(limit))
                    .search(points, 4)
                    .indices.to_vector<Index>(),
                expected);
    });
    for (const char* solver : {"rprop", "adam", "lbfgs", "newton"}) {
      attempt(solver, [&] {
        const Summary summary = train(examples, {.hidden = {5},
                                                 .solver = solver,
                                                 .iterations = 2,
                                                 .compute = {to_string(device()), dtype(), false, limit}})
                                    .summary;
        EXPECT_LT(summary.final_loss, summary.initial_loss);
      });
    }
  }
  EXPECT_EQ(failures.size(), 5);
  EXPECT_EQ(successes.size(), 5);
}

}  // namespace
}  // namespace tandem
