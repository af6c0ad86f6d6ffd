#include "core/profile/profile.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "core/fail.h"
#include "core/stopwatch.h"

namespace tandem {
namespace {

constexpr std::size_t whole_run = 0;
constexpr std::size_t other_threads = 1;
constexpr std::size_t most_pending = 4096;  // Commands not yet timed, each of which holds a driver's events.
constexpr std::size_t most_events = 200'000;
constexpr double long_event_seconds = 0.01;

std::array<std::atomic<std::int64_t>, 2> bytes_in_use;  // On devices, and on the host.

// Builds one profile. Nodes are known by their position in `nodes_`.
class Recorder {
 public:
  Recorder() {
    nodes_.push_back({{.name = "total", .calls = 1}, whole_run});
    nodes_.push_back({{.name = "other_threads"}, other_threads});
    open_.push_back(whole_run);
    note_memory();
  }

  std::size_t enter(std::size_t parent, std::string_view name, std::string_view device, std::optional<Dtype> dtype,
                    std::uint64_t bytes) {
    const std::vector<std::size_t>& siblings = nodes_[parent].children;
    const auto found = std::ranges::find_if(siblings, [&](std::size_t i) {
      const ProfileNode& totals = nodes_[i].totals;
      return totals.name == name && totals.device == device && totals.dtype == dtype;
    });
    const std::size_t node = found != siblings.end() ? *found : nodes_.size();
    if (node == nodes_.size()) {
      nodes_[parent].children.push_back(node);
      nodes_.push_back({{std::string(name), std::string(device), dtype, nodes_[parent].totals.depth + 1}, parent});
    }
    ++nodes_[node].totals.calls;
    nodes_[node].totals.bytes += bytes;
    open_.push_back(node);
    note_memory();
    return node;
  }

  void leave(std::size_t node, const Interval& interval, const std::string& track) {
    open_.erase(std::ranges::find(open_, node));
    nodes_[node].totals.seconds += interval.seconds;
    if (nodes_[node].parent == other_threads) nodes_[other_threads].totals.seconds += interval.seconds;
    add_event(nodes_[node].totals.name, track, interval);
  }

  void note_memory() {
    for (const std::size_t node : open_) {
      ProfileNode& totals = nodes_[node].totals;
      totals.peak_device_bytes = std::max<std::uint64_t>(totals.peak_device_bytes, bytes_in_use[0]);
      totals.peak_host_bytes = std::max<std::uint64_t>(totals.peak_host_bytes, bytes_in_use[1]);
    }
  }

  void add_work(std::size_t node, DeviceWork work, Timing timing) {
    work.caller = nodes_[node].totals.name;
    pending_.push_back({node, std::move(work), std::move(timing)});
    if (pending_.size() > most_pending) time_oldest_pending();
  }

  std::vector<ProfileNode> totals() const {
    std::vector<ProfileNode> all(nodes_.size());
    std::ranges::transform(nodes_, all.begin(), &Node::totals);
    return all;
  }

  Profile finish() && {
    while (!pending_.empty()) time_oldest_pending();
    nodes_[whole_run].totals.seconds = clock_seconds() - start_;
    list_tree(whole_run);
    if (!nodes_[other_threads].children.empty()) list_tree(other_threads);
    for (auto& [key, work] : work_) profile_.device_work.push_back(std::move(work));
    std::ranges::sort(profile_.device_work, {},
                      [](const DeviceWork& work) { return std::pair(std::string_view(work.stream), -work.seconds); });
    return std::move(profile_);
  }

 private:
  struct Node {
    ProfileNode totals;
    std::size_t parent;
    std::vector<std::size_t> children = {};
  };

  struct Pending {
    std::size_t node;
    DeviceWork work;
    Timing timing;
  };

  void add_event(const std::string& name, const std::string& track, const Interval& interval) {
    if (profile_.events.size() < (interval.seconds < long_event_seconds ? 1 : 2) * most_events) {
      profile_.events.push_back({name, track, interval.start - start_, interval.seconds});
    } else {
      ++profile_.dropped_events;
    }
  }

  void time_oldest_pending() {
    const auto [first_node, work, timing] = std::move(pending_.front());
    pending_.pop_front();
    Interval interval = timing();
    // A stream runs in order, though the offset between its clock and the host's jitters.
    double& stream_end = stream_ends_[work.stream];
    interval.start = std::max(interval.start, stream_end);
    stream_end = interval.start + interval.seconds;
    DeviceWork& total =
        work_.try_emplace({work.stream, work.name, work.caller}, work.stream, work.name, work.caller).first->second;
    ++total.calls;
    total.seconds += interval.seconds;
    total.bytes += work.bytes;
    for (std::size_t node = first_node;; node = nodes_[node].parent) {
      nodes_[node].totals.device_seconds += interval.seconds;
      if (nodes_[node].parent == node) break;
    }
    add_event(work.name, work.stream, interval);
  }

  void list_tree(std::size_t root) {
    for (std::vector<std::size_t> stack = {root}; !stack.empty();) {
      Node& node = nodes_[stack.back()];
      stack.pop_back();
      std::ranges::sort(node.children, {}, [&](std::size_t child) { return nodes_[child].totals.seconds; });
      node.totals.self_seconds = node.totals.seconds;
      for (const std::size_t child : node.children) {
        node.totals.self_seconds -= nodes_[child].totals.seconds;
        stack.push_back(child);
      }
      if (node.totals.name == "compile") profile_.compile_seconds += node.totals.seconds;
      profile_.nodes.push_back(node.totals);
    }
  }

  double start_ = clock_seconds();
  std::vector<Node> nodes_;
  std::vector<std::size_t> open_;
  std::deque<Pending> pending_;
  std::map<std::tuple<std::string, std::string, std::string>, DeviceWork> work_;
  std::map<std::string, double> stream_ends_;
  Profile profile_;
};

std::mutex mutex;
std::optional<Recorder> recorder;
std::uint64_t profiles_started = 0;
int threads_seen = 0;
std::atomic<std::uint64_t> running_profile = 0;  // The number of the running profile, or 0.
std::atomic<bool> expands_graphs = false;
std::atomic<bool> waits_for_devices = false;

struct ThreadPosition {
  std::uint64_t profile = 0;
  std::size_t node = other_threads;
  std::string track;
};

thread_local int mutes = 0;

// This thread's innermost open node, and its track in the trace. The mutex must be held.
ThreadPosition& own_position() {
  thread_local ThreadPosition position;
  if (position.profile != running_profile)
    position = {running_profile, other_threads, fmt::format("thread {}", threads_seen++)};
  return position;
}

}  // namespace

bool has_profile() { return running_profile.load(std::memory_order_relaxed) != 0; }
bool profile_expands_graphs() { return has_profile() && (expands_graphs || waits_for_devices); }
bool profile_waits_for_devices() { return has_profile() && waits_for_devices; }
bool profile_times_device_work() { return has_profile() && !waits_for_devices && mutes == 0; }

std::vector<ProfileNode> running_profile_nodes() {
  const std::scoped_lock lock(mutex);
  return recorder ? recorder->totals() : std::vector<ProfileNode>();
}

void start_profile(const ProfileOptions& options) {
  const std::scoped_lock lock(mutex);
  if (recorder) fail<OptionError>("a profile is already running");
  recorder.emplace();
  expands_graphs = options.expands_graphs;
  waits_for_devices = options.waits_for_devices;
  running_profile = ++profiles_started;
  threads_seen = 0;
  own_position() = {running_profile, whole_run, "host"};
}

Profile finish_profile() {
  std::unique_lock lock(mutex);
  if (!recorder) fail<OptionError>("no profile is running");
  running_profile = 0;
  Recorder finished = std::move(*recorder);
  recorder.reset();
  lock.unlock();
  return std::move(finished).finish();
}

ProfilePhase::ProfilePhase(std::string_view name, std::string_view device, std::uint64_t bytes,
                           std::optional<Dtype> dtype) {
  if (!has_profile() || mutes > 0) return;
  const std::scoped_lock lock(mutex);
  if (!recorder) return;
  ThreadPosition& position = own_position();
  profile_ = position.profile;
  parent_ = position.node;
  position.node = node_ = recorder->enter(parent_, name, device, dtype, bytes);
  start_ = clock_seconds();
}

ProfilePhase::~ProfilePhase() {
  if (profile_ == 0) return;
  const Interval interval{start_, clock_seconds() - start_};
  const std::scoped_lock lock(mutex);
  if (!recorder || profile_ != running_profile) return;
  ThreadPosition& position = own_position();
  recorder->leave(node_, interval, position.track);
  position.node = parent_;
}

MutedProfile::MutedProfile() { ++mutes; }
MutedProfile::~MutedProfile() { --mutes; }

void add_device_work(std::string stream, std::string name, std::uint64_t bytes, Timing timing) {
  const std::scoped_lock lock(mutex);
  if (!recorder) return;
  recorder->add_work(own_position().node, {.stream = std::move(stream), .name = std::move(name), .bytes = bytes},
                     std::move(timing));
}

void count_memory(bool is_host, std::int64_t bytes) {
  bytes_in_use[is_host ? 1 : 0].fetch_add(bytes, std::memory_order_relaxed);
  if (bytes < 0 || !has_profile()) return;
  const std::scoped_lock lock(mutex);
  if (recorder) recorder->note_memory();
}

}  // namespace tandem
