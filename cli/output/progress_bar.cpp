#include "output/progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "process/signals.h"

namespace tandem::cli {
namespace {

std::string clock_text(double seconds) {
  const Index whole = std::llround(std::min(seconds, 1e9));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

double share_done(const Progress& progress) {
  return std::clamp(static_cast<double>(progress.done) / static_cast<double>(progress.total), 0.0, 1.0);
}

std::string percentage(double share) { return fmt::format("{}%", std::floor(100 * share)); }
std::string counts_of(const Progress& progress) { return fmt::format("{}/{}", progress.done, progress.total); }
std::string loss_of(const Progress& progress) {
  return progress.loss ? fmt::format("loss {:.4g}", *progress.loss) : "";
}

}  // namespace

ProgressBar::ProgressBar(const Console& console, const std::filesystem::path& output)
    : console_(console), is_shown_(console.wants_bar(output) && isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() { console_.show_bar(""); }

ProgressCallback ProgressBar::callback() {
  return [this](const Progress& now) {
    if (is_shown_ && now.total > 0) {
      if (now.phase != phase_ || share_done(now) < share_) restart_clock(share_done(now));
      phase_ = now.phase;
      share_ = share_done(now);
      if (is_due()) draw(phase_, counts_of(now), loss_of(now));
    }
    return interrupt_status() == 0;
  };
}

ProgressCallback ProgressBar::callback(Stretch stretch) {
  return [this, stretch = std::move(stretch)](const Progress& now) {
    if (is_shown_ && now.total > 0) {
      const bool advances = now.phase == stretch.phase;
      share_ = std::max(share_, std::lerp(stretch.from, stretch.to, advances ? share_done(now) : 0));
      if (advances && !start_) restart_clock(share_);
      if (is_due()) {
        draw(stretch.phase, advances && stretch.shows_counts ? counts_of(now) : percentage(share_),
             advances ? loss_of(now) : fmt::format("({} {})", now.phase, percentage(share_done(now))));
      }
    }
    return interrupt_status() == 0;
  };
}

bool ProgressBar::is_due() const {
  using namespace std::chrono_literals;
  return Clock::now() - last_drawn_ >= 100ms;
}

void ProgressBar::restart_clock(double share) {
  start_ = Clock::now();
  share_at_start_ = share;
}

void ProgressBar::draw(std::string_view title, const std::string& amount, const std::string& remark) {
  last_drawn_ = Clock::now();
  constexpr int cells = 24;
  const std::string filled(static_cast<std::size_t>(cells * share_), '#');
  std::string line = fmt::format("{} [{:.<{}}] {}", title, filled, cells, amount);
  if (start_ && share_ > share_at_start_) {
    const double pace = std::chrono::duration<double>(last_drawn_ - *start_).count() / (share_ - share_at_start_);
    line += fmt::format("  {} left", clock_text(pace * (1 - share_)));
  }
  if (!remark.empty()) line += "  " + remark;
  // A line that wrapped could not be wiped.
  console_.show_bar(line.substr(0, terminal_width() - 1));
}

}  // namespace tandem::cli
