// A regression's error bars for new rows, and whether those lie outside the training rows.

#include <cmath>

#include "core/fail.h"
#include "core/threads.h"
#include "model/model.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/logarithm.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/choose.h"
#include "tandem/model/internal/saved_index.h"

namespace tandem {
namespace {

// A block of new rows, with what the error bars need to know of each.
struct LocatedRows {
  Matrix scaled, points;
  std::vector<Location> locations;
};

LocatedRows locate_rows(const ModelState& model, const Domain& domain, const Table& features) {
  const Preprocessor& preprocessor = model.preprocessor;
  const Table columns = encode(features, preprocessor.encoding, gaps_of(preprocessor), CategoryForm::code);
  const Scaling scaling =
      InputLayout(preprocessor.encoding, features.cols(), CategoryForm::code).scaling_of_columns(preprocessor.scaling);
  const Matrix inputs = read_all(*scaled(columns, scaling, Dtype::float64));
  return {inputs, points_of(domain, inputs), locate_new_rows(domain, columns.read_or_nan(0, columns.rows()), inputs)};
}

// Calls take(first row, features) for blocks of the data's features, as the model reads them.
void for_each_feature_block(const ModelState& model, const Table& data,
                            const std::function<void(Index, const Table&)>& take) {
  const ProfilePhase phase("predict");
  const Preprocessor& preprocessor = model.preprocessor;
  const Table features = as_fitted(match_columns(data, preprocessor.features), preprocessor);
  require_enough_digits(preprocessor.scaling, features.dtype());
  if (features.rows() == 0) return;
  const Index cols = InputLayout(preprocessor.encoding, features.cols(), CategoryForm::code).cols();
  for_each_block(features.rows(), std::max(cols, preprocessor.outputs()), "predicting", {},
                 [&](Index begin, Index end) {
                   reporting_all_problems(
                       features.source(), [&] { take(begin, features.slice(begin, end)); },
                       [&](Problems& problems) {
                         find_feature_problems(features.slice(begin, features.rows()), preprocessor.encoding,
                                               gaps_of(preprocessor), problems);
                       });
                 });
}

// Writes the intervals of a block of rows to `out`, whose matrices have just those rows.
void intervals_of_block(const ModelState& model, const Table& features, double coverage, const Intervals& out) {
  const Scaling& scaling = model.preprocessor.target_scaling;
  const Index width = model.preprocessor.outputs();
  const LocatedRows rows = model.domain ? locate_rows(model, *model.domain, features) : LocatedRows();
  const CodedInputs inputs = model.domain ? coded_inputs(rows.scaled.to(model.network().dtype()), model.preprocessor)
                                          : model.network_inputs(features);
  const std::vector<double> outputs = model.mean_outputs(inputs).to_vector<double>();
  std::vector<double> multiples;
  multiples.reserve(width);
  for (const ErrorBar& bar : model.error_bars) multiples.push_back(multiple_for(bar, coverage));

  const std::span<double> values = out.values.values<double>(), deviations = out.deviations.values<double>();
  const std::span<double> low = out.low.values<double>(), high = out.high.values<double>();
  const std::span<Index> outside = out.outside.values<Index>();
  parallel_blocks(features.rows(), rows_per_task(64 * width), [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const Location location = model.domain ? rows.locations[row] : Location();
      const std::span<const double> point = point_at(rows.points, row);
      if (model.domain) outside[row] = is_outside(*model.domain, location) ? 1 : 0;
      for (Index col = 0, at = row * width; col < width; ++col, ++at) {
        const ErrorBar& bar = model.error_bars[col];
        const double mean = to_scaled_target(outputs[at], model.loss);
        values[at] = unscaled_target(mean, scaling, col);
        if (!std::isfinite(values[at])) {
          fail<DataError>("{}: the values of row {} are so large that the prediction overflows", features.source(),
                          features.file_row(row));
        }
        double deviation = deviation_within(bar, mean, location, point);
        if (model.domain) deviation = deviation_anywhere(bar, deviation, *model.domain, location);
        deviations[at] = deviation * scaling.divisors[col] * (log_floor(scaling, col) > 0 ? values[at] : 1);
        low[at] = unscaled_target(mean - multiples[col] * deviation, scaling, col);
        high[at] = unscaled_target(mean + multiples[col] * deviation, scaling, col);
        if (model.loss == Loss::poisson) low[at] = std::max(low[at], 0.0);
      }
    }
  });
}

std::unique_ptr<RowSource> queries_of(const Model& model, const Table& data) {
  return queries_by_position({model.neighbors().index, preprocessor_of(model)}, match_columns(data, model.features()));
}

}  // namespace

Intervals Model::intervals(const Table& data, double coverage) const {
  if (task() != Task::regress)
    fail<OptionError>("error bars are for a regression, and this model is a classifier; ask for its probabilities");
  require_coverage(coverage);
  if (const auto* knn = std::get_if<NeighborEstimator>(&state_->estimator)) {
    return neighbor_intervals(knn->index, *queries_of(*this, data), knn->targets,
                              {.k = knn->k, .weights = knn->weights, .radius = knn->radius}, coverage);
  }
  if (state_->error_bars.empty())
    fail<OptionError>("this model has no error bars, since {}", cause_and_remedy(state_->uncalibrated));

  const auto reals = [&] { return Matrix(data.rows(), state_->preprocessor.outputs(), Dtype::float64); };
  Intervals all{reals(), reals(), reals(), reals(), Matrix(data.rows(), state_->domain ? 1 : 0, Dtype::int64)};
  for_each_feature_block(*state_, data, [&](Index begin, const Table& features) {
    const auto part = [&](const Matrix& whole) { return whole.slice(begin, begin + features.rows()); };
    intervals_of_block(*state_, features, coverage,
                       {part(all.values), part(all.deviations), part(all.low), part(all.high), part(all.outside)});
  });
  return all;
}

Matrix Model::outside(const Table& data) const {
  if (method() == Method::knn) return neighbor_outside(neighbors().index, *queries_of(*this, data), {});
  const std::optional<Domain>& domain = state_->domain;
  if (!domain && members().front().takes_images())
    fail<OptionError>(
        "only a model of a table knows which rows are outside its training rows, and this one takes images");
  if (!domain && task() == Task::classify && state_->uncalibrated == Uncalibrated::no_held_rows)
    fail<OptionError>("a classifier knows where its training rows lay only if the solver is left to auto");
  if (!domain) {
    fail<OptionError>("this model does not know where its training rows lay, since {}",
                      cause_and_remedy(state_->uncalibrated));
  }
  Matrix flags(data.rows(), 1, Dtype::int64);
  for_each_feature_block(*state_, data, [&](Index begin, const Table& features) {
    std::ranges::transform(locate_rows(*state_, *domain, features).locations, &flags.values<Index>()[begin],
                           [&](const Location& location) { return is_outside(*domain, location) ? 1 : 0; });
  });
  return flags;
}

}  // namespace tandem
