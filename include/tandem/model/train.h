#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tandem/model/images.h"
#include "tandem/model/model.h"
#include "tandem/model/saved_index.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace TANDEM_PUBLIC tandem {

// What a training knows at its end and its model does not, such as Adam's moments, as named arrays on the CPU.
using TrainingMemory = std::map<std::string, Matrix>;

// Whatever is left out is chosen to suit the data, by the rules in docs/training.md. An option that cannot apply is an
// OptionError.
struct TrainOptions {
  std::optional<Task> task = {};    // classify if the target is text.
  std::optional<Scale> scale = {};  // image for pictures, else standard. All but none standardise a target too.

  // The sizes of the hidden layers and their activation; a linear output layer follows.
  std::vector<Index> hidden = {};
  std::optional<Activation> activation = {};
  // Instead of those two, the whole network as text.
  std::string net = {};
  std::optional<Loss> loss = {};  // cross_entropy for classifying, else squared.
  double l2 = 0;                  // If it is left to us, `auto` has a penalty. An infinite c means none.

  // "lm", "lbfgs", "newton", "rprop+", "rprop-", "irprop+" or "rprop", "irprop-", "quickprop", "manhattan", "backprop",
  // "sgd", "adam"
  std::string solver = "auto";
  std::optional<double> learning_rate = {};  // For the last five solvers.
  std::optional<Index> batch_size = {};

  std::optional<Index> iterations = {};
  std::optional<double> target_loss = {};  // As the solver sees it, on scaled targets.
  std::optional<double> max_seconds = {};
  // Rows that choose the best weights and end the run once these stop improving: either examples of their
  // own, or a random share of the training rows. With neither, no iterations or target loss, and a named solver
  // or a patience, a tenth of a table of 200 rows or more.
  std::optional<Examples> validation = {};
  std::optional<double> validation_fraction = {};
  // Stop after this many iterations without a lower validation loss or, if no rows validate, training loss.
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
  std::optional<PixelOrder> pixel_order = {};  // chw for a .mat matrix or an array with its channels first, else hwc.
  Index shift = 0;                             // As in Augmentation.
  bool flip = false;

  std::optional<double> c = {};                     // In place of l2, which is then 1 / (c * rows).
  std::optional<Index> penalty_rows = {};           // C counts at most this many rows, such as those of a batch.
  NewtonOptions newton = {};                        // Its seed is the one above.
  std::optional<double> momentum = {}, decay = {};  // For SGD, and the first for backpropagation.

  bool anneal = false;                     // As in AdamOptions.
  bool bayesian = false;                   // Levenberg-Marquardt estimates l2.
  std::optional<double> huber_delta = {};  // On scaled targets.
  std::optional<Initializer> initializer = {};
  std::optional<Index> stagnation = {};
  std::function<bool(Index, const Iteration&)> callback = {};  // These two are as in Stopping.

  // One column. Whole numbers count as repeats of their rows, and any others as shares.
  std::optional<Table> row_weights = {};
  std::map<std::string, double> class_weights = {};  // By label; the rest have 1.
  bool balances_classes = false;                     // Instead, give every class the same weight in all.
  std::vector<std::string> categorical = {};         // Features that are categories, besides those wholly of text.
  Missing missing = Missing::refuse;
  // Rows like the training rows that show every label, and every category, if those do not.
  std::optional<Table> labels_from = {}, categories_from = {};

  // Train as many networks as the greater of the two, and average the best `ensemble` of them.
  std::optional<Index> ensemble = {};
  Index restarts = 1;
  // Go on from this model's networks, with its columns, scaling and labels.
  std::optional<Model> start = {};
  // From the training that gave `start`. The same solver then goes on with the state that it had.
  TrainingMemory memory = {};
  // The rows are one batch of many. They get one iteration unless more are asked for, by Adam unless a solver is named,
  // and the last weights are kept. The scaling follows all the batches so far, if the first training was partial too.
  bool is_partial = false;

  // Keep the solver's state in this file. With the same data and options, resuming from it gives the same model as a
  // training that never stopped. It is then kept up to date, unless another is named.
  std::filesystem::path checkpoint = {}, resume = {};
  double checkpoint_seconds = 10;
};

struct Training {
  Model model;  // On the device that trained it.
  std::string solver;
  Index rows = 0;  // Without those held out.
  Index validation_rows = 0;
  Summary summary;
  bool validates_by_accuracy = false;  // Then the summary's validation losses are the shares of wrong answers.
  double l2 = 0;
  Index dropped_rows = 0, filled_cells = 0;
  TrainingMemory memory = {};
};

// With a cluster in its options, each rank gives its own examples and gets the same model. Checkpoints and `callback`
// are the first rank's, as is `progress` once the rows are read.
// A run that diverges is a DivergenceError. One that stops at a limit while far from done gives a warning.
Training train(const Examples& examples, const TrainOptions& options = {});
// Features that are on a GPU are split and scaled there.
Training train(const Matrix& features, const Table& targets, const TrainOptions& options = {});
// Throws what reading `test` would throw once a model was trained on the examples, and warns of labels that they lack.
void check_test(const Examples& examples, const Examples& test, const TrainOptions& options = {});
// For each of `folds` random parts of the rows, the score of a model trained on the others. Classes are dealt out evenly.
// It takes no checkpoint or callback, since those follow one training.
std::vector<Score> cross_validate(const Examples& examples, Index folds, const TrainOptions& options = {});

}  // namespace TANDEM_PUBLIC tandem
