#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tandem/model/images.h"
#include "tandem/model/model.h"
#include "tandem/model/saved_index.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {

// Whatever is left out is chosen to suit the data.
struct TrainOptions {
  std::optional<Task> task = {};    // classify if the target is text.
  std::optional<Scale> scale = {};  // image for pictures, else standard. All but none standardise a target too.

  // The sizes of the hidden layers and their activation (64, 64 and tanh); a linear output layer follows.
  std::vector<Index> hidden = {};
  std::optional<Activation> activation = {};
  // Instead of those two, the whole network as text.
  std::string net = {};
  std::optional<Loss> loss = {};  // cross_entropy for classifying, else squared.
  double l2 = 0;

  // "rprop+", "rprop-", "irprop+" or "rprop", "irprop-", "newton", "sgd", "adam"
  std::string solver = "auto";
  std::optional<double> learning_rate = {};  // These two are for SGD and Adam only.
  std::optional<Index> batch_size = {};

  std::optional<Index> iterations = {};
  std::optional<double> target_loss = {};  // As the solver sees it, on scaled targets.
  std::optional<double> max_seconds = {};
  // Rows that choose the best weights and end the run once these stop improving: either examples of their
  // own, or a random share of the training rows. With neither, and no iterations or target loss, a tenth
  // of a table of 200 rows or more.
  std::optional<Examples> validation = {};
  std::optional<double> validation_fraction = {};
  std::optional<Index> patience = {};

  // Method::knn takes these in place of all from `hidden` on.
  Method method = Method::net;
  std::optional<Index> k = {};  // 10, or every row if there are fewer.
  std::optional<Weights> weights = {};
  IndexOptions index = {};

  ComputeOptions compute = {};  // By default float32 for a network, and the data's own precision for knn.
  std::uint64_t seed = 0;
  // Cancelling keeps the best model so far, or throws Interrupted if the data are still being read.
  ProgressCallback progress = {};

  // A shape, or a net with a convolution, makes each row an image. The defaults are then simpleNN's: classifying with
  // CNN_4layers, the squared loss, C = 0.01, Newton-CG, no rows held out, and validation by accuracy without stopping.
  std::optional<ImageShape> shape = {};        // That of the file's array.
  std::optional<PixelOrder> pixel_order = {};  // chw for a .mat matrix, else hwc.
  Index shift = 0;                             // As in Augmentation.
  bool flip = false;

  std::optional<double> c = {};                     // In place of l2, which is then 1 / (c * rows).
  NewtonOptions newton = {};                        // All but its seed.
  std::optional<double> momentum = {}, decay = {};  // For SGD.
};

struct Training {
  Model model;  // On the device that trained it.
  std::string solver;
  Index rows = 0;  // Without those held out.
  Index validation_rows = 0;
  Summary summary;
  bool validates_by_accuracy = false;  // Then the summary's validation losses are the shares of wrong answers.
};

Training train(const Examples& examples, const TrainOptions& options = {});
// A knn model from an index that is already built.
Model neighbor_model(const SavedIndex& saved, const Table& targets, Task task, Index k, Weights weights);
// Features that are on a GPU are split and scaled there.
Training train(const Matrix& features, const Table& targets, const TrainOptions& options = {});

}  // namespace tandem
