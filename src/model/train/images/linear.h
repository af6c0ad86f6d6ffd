#pragma once

#include "core/progress.h"
#include "model/train/images/rows.h"
#include "model/train/pack/fold_model.h"

namespace tandem {

// Rows that are all classified rightly reward any certainty, yet three errors in that many new rows would be no surprise.
// So a log loss, or a gain in it, that is below this shows nothing.
inline double least_loss_shown(const HeldOutLoss& loss) {
  return loss.is_log_loss() ? 3 / static_cast<double>(loss.rows()) : 0;
}

// Ridge or logistic regression on the pixels of `folded`, which is rows.folded(). Large images are averaged over
// windows first. Its one network takes the images themselves.
FoldModel fit_linear_on_images(const ImageRows& rows, FoldedRows folded, const ImageShape& shape,
                               const HeldOutLoss& loss, const ShouldContinue& should_continue);

}  // namespace tandem
