#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "output/console.h"
#include "tandem/core/progress.h"

namespace tandem::cli {

// A bar on standard error, drawn only on a terminal and wiped at the end of its scope.
class ProgressBar {
 public:
  // `output` is where the command writes its table meanwhile, if anywhere.
  explicit ProgressBar(const Console& console, const std::filesystem::path& output = {});
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // The part of a job that one phase stands for, as shares of the whole.
  struct Stretch {
    std::string phase;
    double from = 0, to = 1;
    bool shows_counts = false;  // Whether the phase's own counts mean more to a user than a percentage.
  };

  // A callback that draws a bar for each phase, and cancels the work after an interrupt. It must not outlive the bar.
  ProgressCallback callback();
  // A callback that fills a stretch of one bar for the whole job. Other phases are named beside the bar.
  ProgressCallback callback(Stretch stretch);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_due() const;
  void restart_clock(double share);
  // Draws the bar at `share_`, followed by `amount`, the time left and `remark`.
  void draw(std::string_view title, const std::string& amount, const std::string& remark);

  const Console& console_;
  bool is_shown_;
  Clock::time_point last_drawn_ = Clock::now();
  std::string phase_;
  double share_ = 0;
  // The rate is measured from the first report, which leaves out compiling and warming up.
  std::optional<Clock::time_point> start_;
  double share_at_start_ = 0;
};

}  // namespace tandem::cli
