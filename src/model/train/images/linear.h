#pragma once

#include "core/progress.h"
#include "model/train/images/rows.h"
#include "model/train/pack/fold_model.h"

namespace tandem {

// Ridge or logistic regression on the pixels of `folded`, which is rows.folded(). Large images are averaged over
// windows first. Its one network takes the images themselves.
FoldModel fit_linear_on_images(const ImageRows& rows, FoldedRows folded, const ImageShape& shape,
                               const HeldOutLoss& loss, const ShouldContinue& should_continue);

}  // namespace tandem
