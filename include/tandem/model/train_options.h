#pragma once

#include <filesystem>

#include "tandem/model/training.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace TANDEM_PUBLIC tandem {

// How much work the default training does. It is the same on every device.
enum class Effort { quick, standard, thorough };

std::string_view to_string(Effort effort);
Effort parse_effort(std::string_view name);

// An option that is left out is chosen to suit the data, by the rules in docs/training.md. An option that does not
// apply to the method, the solver or the kind of data is an OptionError.
struct TrainOptions {
  Method method = Method::net;
  std::optional<Task> task = {};  // By default, classify for images and for a target of text.

  // The data.
  std::optional<Scale> scale = {};  // By default, image for images and else standard. All but none standardise targets.
  std::vector<std::string> categorical = {};  // Features that are categories, besides those wholly of text.
  Missing missing = Missing::refuse;
  // Targets that show every label, and features that show every category, in case the training rows do not.
  std::optional<Table> labels_from = {}, categories_from = {};
  // One column, which makes the loss a weighted mean. If all are whole numbers, each counts as that many rows.
  std::optional<Table> row_weights = {};
  std::map<std::string, double> class_weights = {};  // By label. A label that is left out has the weight 1.
  bool balances_classes = false;                     // In place of class_weights: give each class the same total.
  // The targets' known derivatives, for the default training of a regression. A row is laid out as in
  // Model::derivatives(): column `target * features + feature`, in the data's own units.
  std::optional<Table> gradients = {};

  // Images. A shape, or a net with a convolution, makes each row an image. With a solver other than "auto", the defaults
  // are simpleNN's: CNN_4layers, the squared loss, C = 0.01, no rows held out, and validation by accuracy without stopping.
  std::optional<ImageShape> shape = {};        // By default, the shape of the file's array.
  std::optional<PixelOrder> pixel_order = {};  // chw for a .mat matrix or an array with its channels first, else hwc.
  // If these two are left out, the default training takes what held-out rows prefer, and other solvers take neither.
  std::optional<Index> shift = {};  // Move each training image at random by up to this many pixels.
  std::optional<bool> flip = {};    // Mirror half of the training images at random.
  bool allows_tf32 = true;          // The default training on images uses TF32 products on a GPU where they are faster.

  // The network: either hidden layers and their activation, which a linear layer follows, or all the layers as text.
  std::vector<Index> hidden = {};
  std::optional<Activation> activation = {};
  std::string net = {};
  std::optional<Initializer> initializer = {};

  // The loss and its penalty. With none of l2, c and bayesian, the solver "auto" chooses a penalty.
  std::optional<Loss> loss = {};           // By default, cross_entropy for classifying and else squared.
  std::optional<double> huber_delta = {};  // On scaled targets.
  double l2 = 0;
  std::optional<double> c = {};            // Makes l2 = 1 / (c * rows). An infinite c means no penalty.
  std::optional<Index> penalty_rows = {};  // Caps the rows in the formula for c, for example at a batch's size.
  bool bayesian = false;                   // Levenberg-Marquardt estimates l2.

  // The solver: "auto", "lm", "lbfgs", "newton", "rprop+", "rprop-", "irprop+" or "rprop", "irprop-", "quickprop",
  // "manhattan", "backprop", "sgd" or "adam". With "auto", an option of sgd alone means sgd, and a limit on evaluations
  // means lbfgs. Any option of adam means adam, and so does a tolerance if nothing else settles the solver. On
  // images, a penalty, a target loss, stagnation, restarts, an initializer or an option of Newton-CG means newton.
  std::string solver = "auto";
  Effort effort = Effort::standard;          // For "auto".
  std::optional<double> learning_rate = {};  // For quickprop, manhattan, backprop, sgd and adam.
  std::optional<Index> batch_size = {};      // For sgd and adam.
  std::optional<double> momentum = {};       // For backprop, and for sgd: 0, or 0.9 for multi-label targets.
  std::optional<double> decay = {};          // For sgd.
  bool anneal = false;                       // For adam: lower the rate linearly, to zero at the last epoch.
  // The fields from here to `newton` are those of SgdOptions, AdamOptions and LbfgsOptions.
  std::optional<bool> shuffle = {};                            // For sgd and adam.
  bool nesterov = false;                                       // For sgd. The momentum is then 0.9 by default.
  std::optional<RateSchedule> schedule = {};                   // For sgd. Adam takes `constant`.
  std::optional<double> power = {};                            // For the schedule invscaling.
  std::optional<double> beta1 = {}, beta2 = {}, epsilon = {};  // For adam.
  std::optional<Index> max_evaluations = {};                   // For lbfgs.
  NewtonOptions newton = {};                                   // For newton, which takes the training's seed.

  // Stopping.
  std::optional<Index> iterations = {};
  std::optional<double> target_loss = {};  // On scaled targets.
  std::optional<double> max_seconds = {};
  // Validation rows choose the best weights, and end the run once their loss stops falling. Give either examples or a
  // fraction of the training rows. docs/training.md says when a tenth is held out by default.
  std::optional<Examples> validation = {};
  std::optional<double> validation_fraction = {};
  // Stop after this many iterations without a lower validation loss or, if no rows validate, a lower training loss.
  std::optional<Index> patience = {};
  std::optional<Index> stagnation = {};  // Stop after this many iterations without a lower training loss.
  // For lbfgs, stop once no entry of the gradient is larger. For any other solver, a loss must fall by more than this
  // to count as lower, and the patience applies even if it is not given. An adaptive schedule has 1e-4 by default.
  std::optional<double> tolerance = {};
  // For one network under sgd or adam: each iteration's details get "validation_score", which is the accuracy or R
  // squared on the validation rows after its update.
  bool scores_validation = false;
  std::function<bool(Index, const Iteration&)> callback = {};  // Called after each iteration. Return false to stop.

  // Several networks: train max(ensemble, restarts) of them, and average the best `ensemble`.
  std::optional<Index> ensemble = {};
  Index restarts = 1;

  // Going on from an earlier training.
  std::optional<Model> start = {};  // Supplies the networks, columns, scaling and labels.
  TrainingMemory memory = {};       // From the training that gave `start`. The same solver goes on with its state.
  // The rows are one batch of many. By default they get one iteration of Adam, and the last weights are kept. The
  // scaling follows all the batches so far, if the first training was partial too.
  bool is_partial = false;

  // Checkpoints hold the solver's state. With the same data and options, resuming gives the model of a training that
  // never stopped. The resumed file is kept up to date, unless `checkpoint` names another.
  std::filesystem::path checkpoint = {}, resume = {};
  double checkpoint_seconds = 10;

  // For Method::knn.
  std::optional<Index> k = {};  // By default 10, or every row if there are fewer. With a radius, all rows within it.
  std::optional<double> radius = {};  // Only rows within this distance answer. The default scale is then none.
  std::optional<Weights> weights = {};
  IndexOptions index = {};

  // The default dtype is float32 for a network but float64 for a surrogate, and the data's own for knn.
  ComputeOptions compute = {};
  std::uint64_t seed = 0;
  // Cancelling keeps the best model so far, or throws Interrupted if the data are still being read.
  ProgressCallback progress = {};
};

}  // namespace TANDEM_PUBLIC tandem
