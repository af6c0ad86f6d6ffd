#pragma once

#include <string>

#include "model/classified_rows.h"

namespace tandem {

// ROC curves, calibration and, if the labels exclude each other, a confusion matrix. It visits the rows once.
std::string class_charts(const ClassifiedRows& rows);

}  // namespace tandem
