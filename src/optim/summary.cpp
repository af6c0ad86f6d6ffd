#include "tandem/optim/summary.h"

#include "core/names.h"

namespace tandem {

std::string_view to_string(StopReason reason) {
  return Names<StopReason, 13>{
      "reason",
      {"iteration_limit", "target_loss", "time_limit", "no_improvement", "interrupted", "diverged", "zero_gradient",
       "line_search_failed", "stagnation", "converged", "callback", "small_gradient", "evaluation_limit"}}[reason];
}

std::string_view to_string(Verdict verdict) {
  return Names<Verdict, 4>{"verdict", {"sound", "unfinished", "no_progress", "diverged"}}[verdict];
}

}  // namespace tandem
