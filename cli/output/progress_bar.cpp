#include "output/progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "process/signals.h"

namespace tandem::cli {
namespace {

constexpr const char* wipe_line = "\r\x1b[K";

std::string clock_text(double seconds) {
  const Index whole = std::llround(std::min(seconds, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(const Console& console, const std::filesystem::path& output)
    : is_shown_(console.wants_bar(output) && isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (has_drawn_) std::fputs(wipe_line, stderr);
}

ProgressCallback ProgressBar::callback() {
  return [this](const Progress& progress) {
    if (is_shown_ && progress.total > 0) draw(progress);
    return interrupt_status() == 0;
  };
}

void ProgressBar::draw(const Progress& progress) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (progress.phase != phase_ || progress.done < done_at_start_) {
    phase_ = progress.phase;
    phase_start_ = now;
    done_at_start_ = progress.done;
  }
  if (now - last_drawn_ < 100ms) return;
  last_drawn_ = now;
  has_drawn_ = true;

  constexpr Index cells = 24;
  const std::string filled(std::clamp<Index>(cells * progress.done / progress.total, 0, cells), '#');
  std::string line = fmt::format("{} [{:.<{}}] {}/{}", phase_, filled, cells, progress.done, progress.total);
  if (progress.done > done_at_start_) {
    const double pace =
        std::chrono::duration<double>(now - phase_start_).count() / static_cast<double>(progress.done - done_at_start_);
    line += fmt::format("  {} left", clock_text(pace * static_cast<double>(progress.total - progress.done)));
  }
  if (progress.loss) line += fmt::format("  loss {:.4g}", *progress.loss);
  // A line that wrapped could not be wiped.
  std::fputs((wipe_line + line.substr(0, terminal_width() - 1)).c_str(), stderr);
}

}  // namespace tandem::cli
