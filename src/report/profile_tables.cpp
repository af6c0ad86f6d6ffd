#include "report/profile_tables.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <map>

namespace tandem {
namespace {

constexpr double least_share = 1e-3;  // Of the time. Rows with less are left out.

std::string percent(double seconds, const Profile& profile) {
  return fmt::format("{:.1f}", 100 * seconds / profile.wall_seconds());
}

std::string show_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return bytes == 0 ? "" : fmt::format("{} B", bytes);
  const int power = (static_cast<int>(std::bit_width(bytes)) - 1) / 10;
  return fmt::format("{:.1f} {}iB", std::ldexp(static_cast<double>(bytes), -10 * power), " KMGTPE"[power]);
}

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

}  // namespace tandem
