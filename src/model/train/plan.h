#pragma once

// What a training will do, with its options checked and its defaults chosen. planner.h makes a plan from TrainOptions,
// and the code that trains sees only the plan.

#include "model/preprocess/encoding.h"
#include "model/preprocess/fitted.h"
#include "model/train/checkpoint.h"
#include "model/train/images/recipe.h"
#include "model/train/pack/recipe.h"
#include "model/train/solver.h"
#include "tandem/model/training.h"
#include "tandem/nn/objective.h"

namespace tandem {

struct ImagePlan {
  std::optional<ImageShape> shape;  // If the shape or the order is absent, the file must show it.
  std::optional<PixelOrder> pixel_order;
  bool has_convolutions = false;
  Augmentation augmentation;
  bool is_for_recipe = false;  // The options leave the training to the default.
  bool starts_from_recipe = false;
};

// How examples become a network's inputs and targets. A field that is named as in TrainOptions means the same.
struct DataPlan {
  Method method = Method::net;
  std::optional<Task> task;  // If the task or the scale is absent, the data decide it.
  std::optional<Scale> scale;
  std::vector<std::string> categorical;
  Missing missing = Missing::refuse;
  std::optional<Table> labels_from, categories_from, row_weights, gradients;
  std::map<std::string, double> class_weights;
  bool balances_classes = false;
  bool is_for_pack = false;           // The options leave the training to the default.
  bool has_old_order = false;         // Whether old_rules.h orders the rows.
  std::optional<ImagePlan> images;    // Absent for a table.
  std::optional<Preprocessor> start;  // From the model to start from.
  std::optional<Model> terms;         // Those of a surrogate to start from. The network learns what they leave.
  TrainingMemory memory;
  bool is_partial = false;
  bool may_find_two_classes = true;  // No other option says that a target of 0 and 1 is for regression.
  bool has_huber_loss = false, has_poisson_loss = false;
  int rules = newest_rules;  // A resumed run keeps those of its checkpoint, which docs/models.md lists.
  ProgressCallback progress;

  bool is_for_recipe() const { return images && images->is_for_recipe; }
  // Whether a wild target must leave the scaling and the loss of the other rows alone.
  bool resists_wild_targets() const { return has_huber_loss && rules >= 4; }
  FoundCategories found_categories() const { return rules < 3 ? FoundCategories::not_plain : FoundCategories::text; }
  CategoryForm category_form() const { return rules < 3 ? CategoryForm::one_hot : CategoryForm::code; }
};

// Either examples of their own, or a fraction of the training rows, which may be 0.
struct ValidationPlan {
  std::optional<Examples> examples;
  double fraction = 0;
  std::uint64_t seed = 0;
  bool is_scored = false;  // TrainOptions::scores_validation.
};

struct NetworkPlan {
  std::string layers;
  Dtype dtype = Dtype::float32;
  LossOptions loss;
  std::optional<double> c;  // Replaces loss.l2, once the rows that are held out are known.
  std::optional<Index> penalty_rows;
};

struct EnsemblePlan {
  Index trained = 1, kept = 1;  // Counts of networks.
  std::vector<Network> start;   // If empty, the start weights are random.
  Initializer initializer = Initializer::normal;
  std::uint64_t seed = 0;
  bool can_share_runs = false;       // One run of the solver may train several networks at once.
  bool can_run_in_parallel = false;  // Runs may go to different devices, each with all the rows.
  bool reports_spread = false;
};

struct TrainingPlan {
  DataPlan data;
  ValidationPlan validation;
  NetworkPlan network;
  Solver solver;
  Stopping stopping;  // For one network. Each run adds its validation objective and its state.
  EnsemblePlan ensemble;
  CheckpointPlan checkpoint;
  ComputeOptions compute;
  PackPlan pack;  // For the default training on a table, which takes the place of the solver. Otherwise it is empty.
  ImageRecipe image_recipe;  // The same for images.

  bool is_pack() const { return !pack.settings.empty(); }
};

}  // namespace tandem
