#pragma once

#include <chrono>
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

  // A callback that draws the bar, and cancels the work after an interrupt. It must not outlive the bar.
  ProgressCallback callback();

 private:
  using Clock = std::chrono::steady_clock;

  void draw(const Progress& progress);

  bool is_shown_;
  bool has_drawn_ = false;
  Clock::time_point last_drawn_ = Clock::now();
  // The rate is measured from a phase's first report, which leaves out compiling and warming up.
  std::string phase_;
  Clock::time_point phase_start_;
  Index done_at_start_ = 0;
};

}  // namespace tandem::cli
