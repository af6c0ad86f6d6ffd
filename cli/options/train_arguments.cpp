#include "options/train_arguments.h"

#include "tandem/core/internal/numbers.h"

namespace tandem::cli {
namespace {

// Parses a number or a ratio, since simpleNN's users write "2/3".
double parse_fraction(const std::string& text) {
  const std::size_t slash = text.find('/');
  double above = 0;
  double below = 1;
  assign(above, text.substr(0, slash));
  if (slash != std::string::npos) assign(below, text.substr(slash + 1));
  return above / below;
}

void set_class_weights(TrainOptions& options, const std::string& text) {
  if (text == "balanced") {
    options.balances_classes = true;
    return;
  }
  std::vector<std::string> entries;
  assign(entries, text);
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.rfind('=');
    if (equals == std::string::npos) throw OptionError("'" + entry + "' is neither balanced nor LABEL=WEIGHT");
    assign(options.class_weights[entry.substr(0, equals)], entry.substr(equals + 1));
  }
}

void declare_network(Parser& parser, TrainArguments& arguments) {
  TrainOptions& options = arguments.options;
  parser.section("Networks");
  parser.option("--hidden SIZES", "The hidden layers, such as 64,64 (default: as suits the data)", options.hidden);
  parser.option("--activation NAME", "The hidden layers' activation: tanh, relu, silu, gelu, sigmoid or linear",
                options.activation, parse_activation);
  parser.option("--net TEXT",
                "Every layer, as in \"conv(32,kernel=5,pad=2) relu maxpool(2) dense(10)\", or a preset: CNN_4layers, "
                "CNN_7layers, VGG11, VGG13, VGG16 or VGG19",
                options.net);
  parser.option("--net-file FILE", "Read the layers from one of simpleNN's config files, and take its defaults",
                arguments.net_file);
  parser.option("--loss NAME",
                "The loss: squared (the default), huber, poisson (for counts) or cross_entropy (the default for "
                "classes)",
                options.loss, parse_loss);
  parser.option("--huber-delta X", "Where the Huber loss turns linear, on scaled targets (default: 1)",
                options.huber_delta);
  parser.option("--l2 X", "The L2 penalty: add X / 2 times the squared weights to the loss", arguments.l2);
  parser.option("-C X", "Set the L2 penalty to 1 / (X * rows) (default for a named solver on images: 0.01)", options.c,
                parse_fraction);
  parser.flag("--bayesian", "Estimate the L2 penalty from the data, with the solver lm", options.bayesian);
  parser.option("--initializer NAME", "The start weights: normal (the default), range, consistent or nguyen_widrow",
                options.initializer, parse_initializer);
  parser.option("--ensemble N", "Average N networks, which gives each prediction a spread", options.ensemble);
  parser.option("--restarts N", "Train N networks, and keep the best", options.restarts);
  parser.option("--start MODEL", "Go on from this model's weights, columns and scaling", arguments.start);
}

void declare_stopping(Parser& parser, TrainArguments& arguments) {
  TrainOptions& options = arguments.options;
  parser.section("Stopping (Ctrl-C stops too, and saves the best model so far)");
  parser.option(
      "--iterations N",
      "Stop after N iterations, or epochs of sgd, adam and the default on images (default: as suits the solver)",
      options.iterations);
  parser.option("--target-loss X", "Stop once the loss is below X", options.target_loss);
  parser.option("--time-limit SECONDS", "Stop training after this many seconds", options.max_seconds);
  parser.option("--validation FILE|FRACTION",
                "The held-out rows that pick the best weights and stop the run (default: as suits the data)",
                [&arguments](const std::string& text) {
                  if (text.empty() || parse_number(text)) {
                    assign(arguments.options.validation_fraction, text);
                  } else {
                    arguments.validation.data = text;
                  }
                });
  parser.option("--validation-labels FILE", "The labels of the --validation rows", arguments.validation.labels);
  parser.option("--patience N",
                "Stop after N iterations without a lower validation loss or, if no rows are held out, training loss",
                options.patience);
  parser.option("--stagnation N", "Stop after N iterations without a lower training loss", options.stagnation);
  parser.option(
      "--tolerance X",
      "A loss must fall by more than X to count as lower; lbfgs stops once no entry of the gradient exceeds X",
      options.tolerance);
  parser.option("--max-evaluations N", "Stop lbfgs after N evaluations of the loss", options.max_evaluations);
  parser.option("--checkpoint FILE", "Keep the solver's state in this file, for --resume", options.checkpoint);
  parser.option("--checkpoint-seconds X", "The time between checkpoints (default: 10)", options.checkpoint_seconds);
  parser.option("--resume FILE", "Go on from a checkpoint of the same command", options.resume);
}

void declare_solver(Parser& parser, TrainOptions& options) {
  parser.section("Solvers");
  parser.option("--solver NAME",
                "The solver: auto (the default), lm, lbfgs, newton, irprop+ (also rprop), irprop-, rprop+, rprop-, "
                "quickprop, manhattan, backprop, sgd or adam",
                options.solver);
  parser.option("--learning-rate X",
                "The rate of quickprop, manhattan, backprop, sgd (default: 0.01) or adam (default: 0.001)",
                options.learning_rate, parse_fraction);
  parser.flag("--anneal", "Lower adam's rate in a straight line, to zero at the last epoch", options.anneal);
  parser.option("--batch-size N", "The rows in a batch of sgd or adam (default: 128)", options.batch_size);
  parser.option("--momentum X", "The momentum of sgd or backprop", options.momentum, parse_fraction);
  parser.option("--decay X", "Divide sgd's rate by 1 + X * steps", options.decay, parse_fraction);
  parser.flag("--nesterov", "Use Nesterov's form of sgd's momentum, which is then 0.9 by default", options.nesterov);
  parser.option("--schedule NAME",
                "How sgd's rate changes between epochs: constant (the default), invscaling or adaptive",
                options.schedule, parse_rate_schedule);
  parser.option("--power X", "The power of --schedule invscaling (default: 0.5)", options.power, parse_fraction);
  parser.option("--shuffle yes|no",
                "Take sgd's or adam's rows in turn, shuffled or in their order (default: draw each batch at random)",
                options.shuffle, parse_yes_or_no);
  parser.option("--beta1 X", "The decay of adam's mean gradient (default: 0.9)", options.beta1, parse_fraction);
  parser.option("--beta2 X", "The decay of adam's mean squared gradient (default: 0.999)", options.beta2,
                parse_fraction);
  parser.option("--epsilon X", "What adam adds to the root of that mean square (default: 1e-8)", options.epsilon);
}

void declare_newton(Parser& parser, NewtonOptions& newton) {
  parser.section("Solvers (newton only; CG is conjugate gradients)");
  parser.option("--curvature-rows N", "The Gauss-Newton sample's rows (default: 5%)", newton.curvature_rows);
  parser.option("--damping X", "The first iteration's damping (default: 1)", newton.damping, parse_fraction);
  parser.option("--damping-drop X", "Multiply the damping by X after a good step (default: 2/3)", newton.damping_drop,
                parse_fraction);
  parser.option("--damping-boost X", "Multiply the damping by X after a poor step (default: 3/2)", newton.damping_boost,
                parse_fraction);
  parser.option("--cg-tolerance X", "End CG at this residual, relative to the gradient (default: 0.1)",
                newton.cg_tolerance, parse_fraction);
  parser.option("--max-cg-steps N", "The most CG steps in one iteration (default: 250)", newton.max_cg_steps);
  parser.option("--sufficient-decrease X", "The line search's Armijo constant (default: 1e-4)",
                newton.sufficient_decrease, parse_fraction);
  parser.option("--curvature-form NAME", "Gauss-Newton products: auto (the default), stored or matrix_free",
                newton.form, parse_curvature_form);
  parser.option("--gradient-rows N", "Take the gradient over a sample, of N rows at first", newton.gradient_rows);
  parser.option("--gradient-growth X", "The growth of the gradient's sample per iteration (default: 1.05)",
                newton.gradient_growth);
}

}  // namespace

void TrainArguments::declare(Parser& parser) {
  parser.argument("DATA", "The rows to learn from (FILE[:VARIABLE], or - for standard input)", path);
  parser.option("--target COLUMNS", "What to predict: text means classes, numbers regression", data.choice.target);
  parser.option("--labels FILE", "A file with each row's class (default: the y of a .mat, .npz or LIBSVM file)",
                labels);
  parser.option("-o,--output MODEL", "Where to save the model, such as model.tandem", output);
  parser.option("--task NAME", "The task: regress or classify (default: as the targets imply)", options.task,
                parse_task);
  parser.option("--method NAME", "The model: net, a network (the default), or knn, nearest neighbours", options.method,
                parse_method);
  parser.option("--effort NAME", "How much work the default training does: quick, standard (the default) or thorough",
                options.effort, parse_effort);
  parser.option("--test FILE", "Score the finished model on these rows", test.data);
  parser.option("--test-labels FILE", "The labels of the --test rows", test.labels);
  parser.option("--folds N", "Also score the training by N-fold cross-validation", folds);
  parser.option("--seed N", "The seed of start weights, held-out rows and batches (default: 0)", options.seed);
  declare_network(parser, *this);
  declare_stopping(parser, *this);
  declare_solver(parser, options);
  parser.option("--log FILE", "Write each iteration's losses to a CSV file", log);
  parser.flag("--validation-scores", "Add the validation rows' accuracy or R squared to the --log of sgd or adam",
              options.scores_validation);
  declare_newton(parser, options.newton);

  parser.section(DataOptions::section);
  parser.option("--scale NAME", "Scale features: robust, standard, image or none (default: as suits the data)",
                options.scale, parse_scale);
  parser.option("--weights COLUMN", "The column that has each row's weight in the loss", weights_column);
  parser.option("--gradients FILE", "The targets' known derivatives by the features, with a row for each row",
                gradients);
  parser.option("--class-weights WEIGHTS", "Each class's weight in the loss: balanced, or as in rare=10,other=2",
                [this](const std::string& text) { set_class_weights(options, text); });
  parser.option("--missing NAME", "Missing values: refuse (default), drop the row, or fill with the mean",
                options.missing, parse_missing);
  data.declare(parser);

  parser.section("Images");
  parser.option("--shift N", "Move each training image by up to N pixels, at random (default: as held-out rows prefer)",
                options.shift);
  parser.flag("--flip", "Mirror half of the training images, at random (default: as held-out rows prefer)", flips);
  parser.flag("--no-flip", "Mirror no image", forbids_flips);
  parser.flag("--no-tf32", "Keep the default training's products in full float32 on a GPU", forbids_tf32);

  parser.section("Neighbours");
  parser.option("-k N", "How many neighbours answer, with --method knn (default: 10; with --radius, all)", options.k);
  parser.option("--radius R", "Only the neighbours within R answer, with --method knn; with haversine, also 2km",
                radius, parse_distance);
  parser.option("--neighbor-weights NAME", "How neighbours are weighed: uniform (the default) or distance",
                options.weights, parse_weights);
  declare_index(parser, options.index);
}

void TrainArguments::check_usage() {
  if (flips && forbids_flips) throw OptionError("give either --flip or --no-flip");
  if (flips || forbids_flips) options.flip = flips;
  options.allows_tf32 = !forbids_tf32;
  if (radius) options.radius = UnitScale(radius->unit, options.index).to_index(radius->value);
  if (!data.choice.target.empty() && !labels.empty()) fail_for_targets();
  if (options.scores_validation && log.empty()) throw OptionError("--validation-scores needs --log FILE");
  for (const ExampleFiles& files : {validation, test}) {
    if (files.data.empty() && !files.labels.empty()) {
      throw OptionError(files.option + "-labels needs " + files.option + " FILE");
    }
  }
}

std::vector<std::filesystem::path> TrainArguments::inputs() const {
  return {path, labels, validation.data, validation.labels, test.data, test.labels, net_file, start};
}

TrainOptions TrainArguments::options_for_model() const {
  TrainOptions own = options;
  if (folds && own.method == Method::knn) own.seed = 0;  // For knn, the seed only deals the folds.
  return own;
}

void fail_for_targets() { throw OptionError("say what to predict, with either --target COLUMNS or --labels FILE"); }

}  // namespace tandem::cli
