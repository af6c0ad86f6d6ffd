#pragma once

#include <chrono>
#include <string>

#include "tandem/core/progress.h"

namespace tandem::cli {

// A line on standard error, if that is a terminal, which is wiped at the end of its scope.
class ProgressBar {
 public:
  explicit ProgressBar(bool is_wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // Draws the bar, and cancels the work after an interrupt.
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
