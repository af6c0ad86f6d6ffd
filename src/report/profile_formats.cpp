#include "tandem/report/profile_formats.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "report/profile_tables.h"

namespace tandem {
namespace {

using Json = nlohmann::ordered_json;

// The cells as lines of text. The first `left` columns are aligned on the left, and the rest on the right.
std::string aligned(const Cells& cells, std::size_t left) {
  std::vector<std::size_t> widths(cells[0].size());
  for (const auto& row : cells) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : cells) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text += (i == 0 ? "" : "  ") + (i < left ? row[i] + padding : padding + row[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

// The nodes at `depth` from position `next` on, with their children, as a JSON array. Advances `next` past them.
Json tree_of(const Profile& profile, std::size_t& next, int depth) {
  Json siblings = Json::array();
  while (next < profile.nodes.size() && profile.nodes[next].depth == depth) {
    const ProfileNode& node = profile.nodes[next++];
    siblings.push_back({{"name", node.name},
                        {"device", device_label(node)},
                        {"calls", node.calls},
                        {"seconds", node.seconds},
                        {"self_seconds", node.self_seconds},
                        {"percent", 100 * node.seconds / profile.wall_seconds()},
                        {"device_seconds", node.device_seconds},
                        {"bytes", node.bytes},
                        {"peak_host_bytes", node.peak_host_bytes},
                        {"peak_device_bytes", node.peak_device_bytes},
                        {"children", tree_of(profile, next, depth + 1)}});
  }
  return siblings;
}

std::string dumped(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

std::string to_text(const Profile& profile) {
  std::string text = aligned(host_cells(profile), 2) + '\n';
  if (!profile.device_work.empty()) text += aligned(device_cells(profile), 2) + '\n';
  return text + wall_sentence(profile) + '\n';
}

std::string to_json(const Profile& profile) {
  Json work = Json::array();
  for (const DeviceWork& entry : profile.device_work) {
    work.push_back({{"stream", entry.stream},
                    {"name", entry.name},
                    {"caller", entry.caller},
                    {"calls", entry.calls},
                    {"seconds", entry.seconds},
                    {"bytes", entry.bytes}});
  }
  std::size_t next = 0;
  return dumped({{"wall_seconds", profile.wall_seconds()},
                 {"compile_seconds", profile.compile_seconds},
                 {"host", tree_of(profile, next, 0)},
                 {"device", work}}) +
         '\n';
}

std::string to_trace(const Profile& profile) {
  // The host's track has number 0, and so comes first.
  std::map<std::string, std::size_t> tracks = {{"host", 0}};
  std::string text = fmt::format(R"({{"droppedEvents":{},"traceEvents":[)", profile.dropped_events);
  for (const TraceEvent& event : profile.events) {
    const std::size_t track = tracks.emplace(event.track, tracks.size()).first->second;
    // Perfetto drops an event that overlaps its neighbour, so the ends are rounded, not the length.
    const double start = std::round(1e9 * event.start);
    const double end = std::round(1e9 * (event.start + event.seconds));
    text += fmt::format(
        "\n"
        R"({{"ph":"X","name":{},"pid":1,"tid":{},"ts":{:.3f},"dur":{:.3f}}},)",
        dumped(event.name), track + 1, start / 1e3, (end - start) / 1e3);
  }
  for (const auto& [name, track] : tracks) {
    text += '\n' +
            dumped({{"ph", "M"}, {"name", "thread_name"}, {"pid", 1}, {"tid", track + 1}, {"args", {{"name", name}}}}) +
            ',';
  }
  return text + '\n' + R"({"ph":"M","name":"process_name","pid":1,"args":{"name":"tandem"}}]})" + '\n';
}

}  // namespace tandem
