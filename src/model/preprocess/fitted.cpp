#include "model/preprocess/fitted.h"

#include "model/preprocess/encoding.h"
#include "model/preprocess/examples.h"
#include "model/preprocess/logarithm.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

Table read_like(const Table& table, const ColumnKeys& keys, const Encoding& encoding) {
  return (encoding.counts_ticks ? with_tick_counts(table) : table).with_missing_values(keys.missing_values);
}

std::vector<double> values_scaled_to_zero(const Scaling& scaling) {
  std::vector<double> values(scaling.offsets.size());
  for (Index col = 0; col < std::ssize(values); ++col) values[col] = unscaled_feature(0, scaling, col);
  return values;
}

}  // namespace

bool needs_only_scaling(const Preprocessor& preprocessor) {
  return preprocessor.encoding.categories.empty() && !preprocessor.fills_gaps &&
         preprocessor.features.missing_values.empty() && preprocessor.pixel_order == PixelOrder::hwc;
}

Table as_fitted(const Table& features, const Preprocessor& preprocessor) {
  Table table = read_like(features, preprocessor.features, preprocessor.encoding);
  require_same_quantities(table, preprocessor.encoding);
  return table;
}

Examples match_examples(const Examples& examples, const Preprocessor& preprocessor, const Cluster& cluster) {
  check_examples(Features(examples.features), examples.targets, cluster);
  // A lone target column matches whatever its name.
  const bool is_lone = examples.targets.cols() == 1 && preprocessor.targets.positions.size() == 1;
  const Table targets = is_lone ? examples.targets : match_columns(examples.targets, preprocessor.targets);
  return {as_fitted(match_columns(examples.features, preprocessor.features), preprocessor),
          read_like(targets, preprocessor.targets, preprocessor.encoding)};
}

GapPolicy gaps_of(const Preprocessor& preprocessor) {
  constexpr std::string_view remedy = "; to take such values as unknown, pass --missing fill";
  if (!preprocessor.fills_gaps) return {.missing_remedy = remedy, .unknown_remedy = remedy};
  const bool has_fills = !preprocessor.encoding.fills.empty();
  return {.fills = has_fills ? preprocessor.encoding.fills : values_scaled_to_zero(preprocessor.scaling),
          .fills_numbers = has_fills || preprocessor.scaling.scale != Scale::none,
          .warns_of_unknown = true};
}

CodedInputs coded_inputs(Matrix scaled_columns, const Preprocessor& preprocessor) {
  const InputLayout layout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code);
  const std::vector<double>& offsets = preprocessor.scaling.offsets;
  CodedInputs inputs{std::move(scaled_columns), std::vector<Index>(layout.cols()), offsets,
                     std::vector<double>(offsets.size())};
  for (const InputLayout::Place& place : layout.places()) {
    if (place.is_coded) inputs.categories[place.column] = place.inputs;
  }
  std::ranges::transform(preprocessor.encoding.fills, offsets, inputs.unknowns.begin(), std::minus());
  return inputs;
}

}  // namespace tandem
