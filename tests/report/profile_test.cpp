#include "tandem/core/profile.h"

#include <nlohmann/json.hpp>
#include <thread>

#include "support/testing.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"
#include "tandem/report/profile_formats.h"

namespace tandem {
namespace {

ProfileNode node_named(const Profile& profile, std::string_view name) {
  const auto found = std::ranges::find(profile.nodes, name, &ProfileNode::name);
  return found == profile.nodes.end() ? ProfileNode{} : *found;
}

ON_EVERY_DEVICE(ProfileTest);

TEST_P(ProfileTest, PhasesNestAndAddUpToTheWallTime) {
  const Matrix a = random_matrix(100, 100, 0);
  start_profile();
  {
    const ProfilePhase outer("outer");
    for (int i = 0; i < 3; ++i) add(a, a, a);
    const Matrix large(1000, 1000, dtype(), device());
  }
  std::thread([] { const ProfilePhase phase("elsewhere"); }).join();
  const Profile profile = finish_profile();

  double self = 0;
  for (auto node = profile.nodes.begin(); node->name != "other_threads"; ++node) {
    EXPECT_GE(node->self_seconds, 0) << node->name;
    self += node->self_seconds;
  }
  EXPECT_NEAR(self, profile.nodes[0].seconds, 1e-9);
  EXPECT_EQ(profile.nodes.back().name, "elsewhere");
  const ProfileNode sums = node_named(profile, "add");
  EXPECT_EQ(std::tuple(sums.depth, sums.calls, sums.bytes), std::tuple(2, 3, 9 * a.bytes()));
  const auto peak = device().is_cpu() ? &ProfileNode::peak_host_bytes : &ProfileNode::peak_device_bytes;
  EXPECT_EQ(node_named(profile, "outer").*peak - sums.*peak, 100 * a.bytes());
  EXPECT_EQ(nlohmann::json::parse(to_json(profile))["host"][0]["children"][0]["name"], "outer");

  ASSERT_EQ(profile.device_work.size(), device().is_cpu() ? 0 : 1);
  if (device().is_cpu()) return;
  const DeviceWork& work = profile.device_work[0];
  EXPECT_EQ(std::tuple(work.stream, work.caller, work.calls), std::tuple(to_string(device()) + " compute", "add", 3));
  EXPECT_GT(work.seconds, 0);
  EXPECT_EQ(profile.nodes[0].device_seconds, work.seconds);
  EXPECT_THAT(to_trace(profile), testing::HasSubstr(work.stream));
}

TEST_P(ProfileTest, AGraphIsOneRowUnlessItIsExpanded) {
  const Network network("dense(4) relu dense(3)", 2, dtype(), device());
  NetworkObjective objective(network, random_matrix(50, 2, 0), random_matrix(50, 3, 1), {Loss::cross_entropy});
  const auto profiled = [&](bool expands) {
    start_profile({expands});
    minimize(objective, network.parameters(), RpropOptions{}, {.max_iterations = 200});
    return finish_profile();
  };
  EXPECT_EQ(node_named(profiled(true), "network_gradient").calls, 201);
  const Profile profile = profiled(false);
  const std::int64_t replays = node_named(profile, "replay_graph").calls;
  EXPECT_EQ(replays > 0, device().info().kind == DeviceKind::cuda);
  EXPECT_EQ(node_named(profile, "network_gradient").calls + 10 * replays, 201);
  EXPECT_EQ(profile.compile_seconds, 0);
}

TEST(Profile, ThereIsOneAtATimeAndALongOneStaysSmall) {
  EXPECT_TRUE(throws<OptionError>(finish_profile, "no profile"));
  start_profile();
  EXPECT_TRUE(throws<OptionError>([] { start_profile(); }, "already running"));
  for (int i = 0; i < 201'000; ++i) const ProfilePhase phase("brief");
  const ProfilePhase unfinished("unfinished");
  const Profile profile = finish_profile();
  EXPECT_EQ(node_named(profile, "brief").calls, 201'000);
  EXPECT_EQ(std::ssize(profile.events) + profile.dropped_events, 201'000);
  EXPECT_GT(profile.dropped_events, 0);
}

}  // namespace
}  // namespace tandem
