#include "model/train/surrogate/gaussian_fit.h"

#include "core/random.h"
#include "matrix/item_kernels.h"
#include "matrix/triangles.h"
#include "model/train/surrogate/leave_out.h"
#include "model/train/surrogate/ridge.h"
#include "model/train/surrogate/spread_out.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

struct GaussianFitKernels : HostItem {
  using real = double;
  static double exp(double x) { return std::exp(x); }
#include "model/train/surrogate/gaussian_fit.cl"
};

Program responses_program() { return {"model/train/surrogate/gaussian_fit.cl", Dtype::float64}; }

// The rows themselves, if there is room. Derivatives need more units than rows, and those are scattered around them.
Matrix centres_for(const Samples& samples, const std::vector<double>& scales, const FitContext& context) {
  const Index rows = samples.rows(), units = context.budget.units;
  if (rows > units) return spread_out(samples.first(4 * units).inputs, scales, units);
  if (samples.slopes.empty()) return samples.inputs;
  Random random(context.seed);
  Matrix centres = samples.inputs.create(std::min(units, 2 * rows * samples.orders()));
  centres.generate([&, inputs = samples.inputs.values<double>()](Index unit, Index input) {
    const double reach = unit < rows ? 0 : std::min(0.3, 0.3 / scales[input]);
    return inputs[unit % rows * centres.cols() + input] + reach * random.normal();
  });
  return centres;
}

class GaussianFitter {
 public:
  GaussianFitter(const Split& split, const Covariance& covariance, const FitContext& context)
      : split_(split),
        samples_(split.training),
        context_(context),
        noise_(covariance.noise),
        orders_(samples_.orders()),
        scored_(split.held.rows() > 0 ? 0 : rows_to_leave_out(samples_)),
        observed_(samples_),
        scales_(Matrix(1, samples_.inputs.cols(), covariance.scales).to(context.device)),
        centres_(centres_for(samples_, covariance.scales, context).to(context.device)),
        units_(centres_.rows()) {}

  std::optional<Fit> fit() {
    const bool has_unit_for_each_row = units_ == samples_.rows() && orders_ == 1;
    const Matrix weights = has_unit_for_each_row               ? interpolate()
                           : observed_.values.rows() <= units_ ? solve_for_observations()
                                                               : solve_for_units();
    if (!context_.should_continue()) return std::nullopt;
    const Index inputs = centres_.cols(), outputs = weights.rows();
    const Network network(fmt::format("gaussian({}) dense({})", units_, outputs), inputs, Dtype::float64);
    fill(network.parameters(), 0);
    for (Index first = 0; const Matrix& part : {scales_, centres_, weights})
      window(network.parameters(), std::exchange(first, first + part.size()), part.rows(), part.cols()).copy_from(part);
    return Fit{fmt::format("{} Gaussian units", units_),
               {network},
               scored_ > 0 ? samples_.targets.slice(0, scored_) - left_out_errors_ : network(split_.held.inputs),
               scales_.to_vector<double>()};
  }

 private:
  Matrix zeros(Index rows, Index cols) const {
    Matrix matrix(rows, cols, Dtype::float64, context_.device, "the system of a surrogate");
    fill(matrix, 0);
    return matrix;
  }

  void respond(const Matrix& rows, const Matrix& factors, const Matrix& out) const {
    const Device& device = context_.device;
    run_items<&GaussianFitKernels::unit_responses>(device, responses_program(), "unit_responses", rows.rows() * units_,
                                                   rows.to(device), factors.to(device), centres_, scales_, units_,
                                                   rows.cols(), factors.rows() / rows.rows(), out);
  }

  void divide_by_factor(const Matrix& system, const Matrix& rows) const {
    for (Index i = 0; i < rows.rows() && context_.should_continue(); ++i) back_substitute(system, rows.row(i));
  }

  // With L L' = square + noise: sides / (L L'), and the first rows of probes / L', one for each scored observation.
  std::pair<Matrix, Matrix> solve(const Matrix& square, const Matrix& sides, const Matrix& probes) const {
    const Index size = square.cols(), first_probe = size + sides.rows();
    const Matrix system = zeros(first_probe + scored_ * orders_, size),
                 below = system.slice(first_probe, system.rows());
    double ridge = noise_;
    factor_with_ridge(system, ridge, context_.should_continue, [&] {
      system.copy_from(square);
      system.copy_from(sides, {.at = size});
      below.copy_from(probes, {0, below.rows()});
    });
    const Matrix solution = system.slice(size, first_probe).clone();
    divide_by_factor(system, solution);
    return {solution, below};
  }

  // Each observation's weight under these covariances between them.
  Matrix weigh_observations(const Matrix& covariances) {
    const Matrix identity = zeros(covariances.rows(), covariances.cols());
    add_to_diagonal(identity, 1);
    auto [weights, whitened] = solve(covariances, transpose(observed_.values), identity);
    if (scored_ > 0) left_out_errors_ = left_out_by_weights(whitened, weights, observed_.factors, orders_);
    return weights;
  }

  Matrix interpolate() {
    const Matrix covariances = zeros(units_, units_),
                 factors = observed_.factors.reshape(1, units_).to(context_.device);
    respond(centres_, observed_.factors, covariances);
    scale_columns(covariances, factors);
    Matrix weights = weigh_observations(covariances);
    scale_columns(weights, factors);
    return weights;
  }

  // Calls take(features, first observation) for blocks of rows. The features are the units' responses over L', where
  // L L' is the centres' covariances. Units are nearly alike, and in this basis the normal equations keep their digits.
  // Returns L. Every block has one shape, so that L rounds alike each time.
  Matrix for_each_block(Index blocks, const std::function<void(const Matrix&, Index)>& take) const {
    const Index rows = samples_.rows(), block_rows = ceil_div(rows, blocks);
    const Matrix ones = zeros(units_, 1), of_centres = zeros(units_, units_);
    const Matrix system = zeros(units_ + block_rows * orders_, units_);
    fill(ones, 1);
    respond(centres_, ones, of_centres);
    double ridge = least_noise;
    for (Index begin = 0; begin < rows && context_.should_continue(); begin += block_rows) {
      const Index end = std::min(rows, begin + block_rows);
      const Matrix features = system.slice(units_, units_ + (end - begin) * orders_);
      factor_with_ridge(system, ridge, context_.should_continue, [&] {
        fill(system, 0);
        system.copy_from(of_centres);
        respond(samples_.inputs.slice(begin, end), observed_.factors.slice(begin * orders_, end * orders_), features);
      });
      take(features, begin * orders_);
    }
    return system.slice(0, units_);
  }

  Matrix solve_for_observations() {
    Matrix weights = zeros(observed_.values.cols(), units_);
    const Matrix basis = for_each_block(1, [&](const Matrix& features, Index) {
      Gram covariances(features.rows(), features);
      weights = weigh_observations(covariances.of_rows(features, context_.should_continue)) * features;
    });
    divide_by_factor(basis, weights);
    return weights;
  }

  Matrix solve_for_units() {
    const Matrix values = observed_.values.to(context_.device), sides = zeros(values.cols(), units_);
    const Matrix probes = zeros(scored_ * orders_, units_);
    Gram gram(units_, sides);
    const Matrix basis = for_each_block(ceil_div(values.rows(), 3 * units_), [&](const Matrix& features, Index first) {
      gram.add(features, first == 0, context_.should_continue);
      multiply(values.slice(first, first + features.rows()), features, sides, {.transpose_a = true, .beta = 1});
      if (first < probes.rows())
        probes.copy_from(features, {0, std::min(features.rows(), probes.rows() - first), first});
    });
    auto [weights, whitened] = solve(gram.total(), sides, probes);
    divide_by_factor(basis, weights);
    if (scored_ == 0) return weights;
    // The units' own responses bring in the rounding that predictions will have.
    const Matrix residuals = values.slice(0, probes.rows()).clone();
    respond(samples_.inputs.slice(0, scored_), observed_.factors.slice(0, probes.rows()), probes);
    multiply(probes, weights, residuals, {.transpose_b = true, .alpha = -1, .beta = 1});
    left_out_errors_ = left_out_by_leverage(whitened, residuals, observed_.factors, orders_);
    return weights;
  }

  const Split& split_;
  const Samples& samples_;
  const FitContext& context_;
  double noise_;
  Index orders_, scored_;
  Observations observed_;
  Matrix scales_, centres_;  // On the device.
  Index units_;
  Matrix left_out_errors_;
};

}  // namespace

void prepare_gaussian_units(const Device& device) {
  prepare_triangles(device, Dtype::float64);
  prepare_program(device, responses_program());
}

std::optional<Fit> fit_gaussian_units(const Split& split, const Covariance& covariance, const FitContext& context) {
  const ProfilePhase phase("fit_gaussian_units");
  return GaussianFitter(split, covariance, context).fit();
}

}  // namespace tandem
