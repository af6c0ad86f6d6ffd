#include "tandem/model/internal/angle_units.h"

#include "model/model.h"

namespace tandem {
namespace {

bool is_in_degrees(const NeighborIndex& index) {
  return index.options().metric == Metric::haversine && index.options().degrees;
}

// The stored points are unit vectors, so only the metadata change.
NeighborIndex index_in_radians(const NeighborIndex& index) {
  IndexArrays arrays = index.arrays();
  arrays.metadata["angles"] = "radians";
  return {arrays, Device()};
}

}  // namespace

SavedIndex in_radians(SavedIndex saved) {
  if (is_in_degrees(saved.index)) saved.index = index_in_radians(saved.index);
  return saved;
}

Model in_radians(const Model& model) {
  if (model.method() != Method::knn || !is_in_degrees(model.neighbors().index)) return model;
  ModelState state = state_of(model);
  std::get<NeighborEstimator>(state.estimator).index = index_in_radians(model.neighbors().index);
  return Model(std::move(state));
}

}  // namespace tandem
