#include "report/profile_formats.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

namespace tandem {
namespace {

using Json = nlohmann::ordered_json;

constexpr double least_share = 1e-3;  // Of the time. Rows with less are left out.

std::string percent(double seconds, const Profile& profile) {
  return fmt::format("{:.1f}", 100 * seconds / profile.wall_seconds());
}

std::string show_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return bytes == 0 ? "" : fmt::format("{} B", bytes);
  const int power = (static_cast<int>(std::bit_width(bytes)) - 1) / 10;
  return fmt::format("{:.1f} {}iB", std::ldexp(static_cast<double>(bytes), -10 * power), " KMGTPE"[power]);
}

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

std::string show_seconds(double seconds) {
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string device_label(const ProfileNode& node) {
  return node.dtype ? fmt::format("{} {}", node.device, to_string(*node.dtype)) : node.device;
}

Cells host_cells(const Profile& profile) {
  const bool has_device = !profile.device_work.empty();
  Cells cells = {{"phase", "for", "calls", "total", "self", "%", "bytes", "peak"}};
  if (has_device) cells[0].insert(cells[0].end(), {"device time", "device peak"});
  for (const ProfileNode& node : profile.nodes) {
    if (std::max(node.seconds, node.device_seconds) < least_share * profile.wall_seconds()) continue;
    cells.push_back({std::string(std::size_t{2} * node.depth, ' ') + node.name, device_label(node),
                     node.calls > 0 ? std::to_string(node.calls) : "", show_seconds(node.seconds),
                     show_seconds(std::max(0.0, node.self_seconds)), percent(node.seconds, profile),
                     show_bytes(node.bytes), show_bytes(node.peak_host_bytes)});
    if (!has_device) continue;
    cells.back().push_back(node.device_seconds > 0 ? show_seconds(node.device_seconds) : "");
    cells.back().push_back(show_bytes(node.peak_device_bytes));
  }
  return cells;
}

Cells device_cells(const Profile& profile) {
  std::map<std::string, DeviceWork> streams;
  for (const DeviceWork& work : profile.device_work) {
    DeviceWork& total = streams[work.stream];
    total = {
        .calls = total.calls + work.calls, .seconds = total.seconds + work.seconds, .bytes = total.bytes + work.bytes};
  }
  Cells cells = {{"stream", "from", "calls", "total", "%", "bytes"}};
  const auto add = [&](const std::string& name, const DeviceWork& work) {
    cells.push_back({name, work.caller, std::to_string(work.calls), show_seconds(work.seconds),
                     percent(work.seconds, profile), show_bytes(work.bytes)});
  };
  for (const auto& [stream, total] : streams) {
    add(stream, total);
    for (const DeviceWork& work : profile.device_work) {
      if (work.stream == stream && work.seconds >= least_share * total.seconds) add("  " + work.name, work);
    }
  }
  return cells;
}

std::string wall_sentence(const Profile& profile) {
  const std::string wall = "The wall time is " + show_seconds(profile.wall_seconds());
  if (profile.compile_seconds == 0) return wall + ".";
  return wall + ", with " + show_seconds(profile.compile_seconds) + " for compiling and loading kernels.";
}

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
