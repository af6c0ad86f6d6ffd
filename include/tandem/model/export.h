#pragma once

#include <filesystem>

#include "tandem/model/model.h"

namespace TANDEM_PUBLIC tandem {

struct ExportOptions {
  // For a regression on a table as ONNX: take and give float64, for all the digits of a surrogate.
  bool float64 = false;
};

// Writes a model's networks, scaling and labels for use without Tandem. The extension chooses the format: C99 (.c),
// ONNX (.onnx) or Encog's (.eg), as docs/formats.md describes. Only ONNX takes convolutions, Encog's takes only plain
// dense networks, and none takes a knn model. NAME.c comes with the header NAME.h and the Fortran module
// NAME_module.f90, which replace only files that Tandem wrote.
// Returns cautions for the user, a sentence each, such as that the exported model needs float64 inputs.
std::vector<std::string> export_model(const Model& model, const std::filesystem::path& path,
                                      const ExportOptions& options = {});

}  // namespace TANDEM_PUBLIC tandem
