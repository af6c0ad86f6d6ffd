#include "options/train_arguments.h"

#include <cmath>

#include "process/ranks.h"
#include "tandem/io/internal/share.h"

namespace tandem::cli {
namespace {

// simpleNN's users write "2/3".
double parse_fraction(const std::string& text) {
  const std::size_t slash = text.find('/');
  double above = 0;
  double below = 1;
  assign(above, text.substr(0, slash));
  if (slash != std::string::npos) assign(below, text.substr(slash + 1));
  return above / below;
}

void declare_images(Parser& parser, TrainOptions& options) {
  parser.section("Images");
  parser.option("--shift", "N", "Move each training image by up to N pixels, at random", options.shift);
  parser.flag("--flip", "Mirror half of the training images, at random", options.flip);
}

void declare_newton(Parser& parser, NewtonOptions& newton) {
  parser.section("Newton-CG");
  parser.option("--curvature-rows", "N", "The sample for the Gauss-Newton matrix (default: 5% of the rows)",
                newton.curvature_rows);
  parser.option("--damping", "X", "At first (default: 1)", newton.damping, parse_fraction);
  parser.option("--damping-drop", "X", "Its factor after a good step (default: 2/3)", newton.damping_drop,
                parse_fraction);
  parser.option("--damping-boost", "X", "And after a poor one (default: 3/2)", newton.damping_boost, parse_fraction);
  parser.option("--cg-tolerance", "X", "Relative to the gradient (default: 0.1)", newton.cg_tolerance, parse_fraction);
  parser.option("--max-cg-steps", "N", "In one iteration (default: 250)", newton.max_cg_steps);
  parser.option("--sufficient-decrease", "X", "For the line search (default: 1e-4)", newton.sufficient_decrease,
                parse_fraction);
  parser.option("--curvature-form", "NAME", "auto (the default), stored or matrix_free", newton.form,
                parse_curvature_form);
  parser.option("--gradient-rows", "N", "Take the gradient over a sample, of this size at first", newton.gradient_rows);
  parser.option("--gradient-growth", "X", "That sample's growth for each iteration (default: 1.05)",
                newton.gradient_growth);
}

}  // namespace

void NetworkOptions::declare(Parser& parser, TrainOptions& options) {
  parser.section("Network and solver");
  parser.option("--hidden", "SIZES", "The hidden layers, such as 64,64 (default: as suits the data)", options.hidden);
  parser.option("--activation", "NAME", "Theirs: tanh, relu, sigmoid or linear", options.activation, parse_activation);
  parser.option("--net", "TEXT",
                "Instead, all layers, \"conv(32,kernel=5,pad=2) relu maxpool(2) dense(10)\", or a preset: "
                "CNN_4layers, CNN_7layers, VGG11, VGG13, VGG16, VGG19",
                options.net);
  parser.option("--net-file", "FILE", "Instead, one of simpleNN's config files", net_file);
  parser.option("--loss", "NAME", "squared, huber or cross_entropy (default: that for a table's classes, else squared)",
                options.loss, parse_loss);
  parser.option("--huber-delta", "X", "Where that loss turns linear, on scaled targets (default: 1)",
                options.huber_delta);
  parser.option("--l2", "X", "Add X / 2 times the squared weights to the loss", l2);
  parser.option("-C", "X", "Instead, make that 1 / (X * rows) (default for images: 0.01)", options.c, parse_fraction);
  parser.flag("--bayesian", "Instead, estimate it from the data, with the solver lm", options.bayesian);
  parser.option("--solver", "NAME",
                "auto (the default), lm, lbfgs, newton, irprop+ (also rprop), irprop-, rprop+, rprop-, quickprop, "
                "manhattan, backprop, sgd or adam",
                options.solver);
  parser.option("--learning-rate", "X", "For the last five of those (default for sgd: 0.01, for adam: 0.001)",
                options.learning_rate, parse_fraction);
  parser.flag("--anneal", "For adam: lower the rate in a straight line, to zero at the last epoch", options.anneal);
  parser.option("--batch-size", "N", "For sgd and adam (default: 128)", options.batch_size);
  parser.option("--momentum", "X", "For sgd and backprop", options.momentum, parse_fraction);
  parser.option("--decay", "X", "For sgd: divide the rate by 1 + X * steps", options.decay, parse_fraction);
  parser.option("--initializer", "NAME", "normal (the default), range, consistent or nguyen_widrow",
                options.initializer, parse_initializer);
  parser.option("--ensemble", "N", "Average N networks, which gives predictions a spread", options.ensemble);
  parser.option("--restarts", "N", "Train N networks, and keep the best", options.restarts);
  parser.option("--start", "MODEL", "Go on from this model's weights, columns and scaling", start);
  declare_images(parser, options);
  declare_newton(parser, options.newton);
}

void NetworkOptions::complete(TrainOptions& options) const {
  if (l2 && options.c) throw OptionError("give either --l2 or -C");
  options.l2 = l2.value_or(0);
  if (l2 == 0) options.c = HUGE_VAL;
  if (!start.empty()) options.start = Model::load(path_for_rank(start, ranks()));
  if (net_file.empty()) return;
  if (!options.net.empty()) throw OptionError("give either --net or --net-file");
  const auto [text, input] = read_network_config(net_file);
  if (options.shape.value_or(input) != input) {
    throw OptionError("--shape is " + to_string(options.shape.value_or(input)) + ", but " + net_file.string() +
                      " has " + to_string(input));
  }
  options.net = text;
  options.shape = input;
}

}  // namespace tandem::cli
