#include "model/train/pack/fold_model.h"

namespace tandem {

std::vector<FoldSplit> fold_splits(const FoldedRows& rows, Index folds_each, Index most_rows) {
  std::vector<FoldSplit> splits;
  for (Index first = 0; first < std::ssize(rows.folds); first += folds_each) {
    const Index end = std::min(std::ssize(rows.folds), first + folds_each);
    splits.push_back({rows.on_host(rows.outside(first, end, most_rows)),
                      coded_inputs(rows.on_host(rows.scored_in(first, end)).inputs, rows.preprocessor)});
  }
  return splits;
}

void FoldModel::add(const Network& network, const FoldSplit& split) {
  std::ranges::copy(networks.emplace_back(network)(split.held).to_vector<double>(), std::back_inserter(outputs));
}

FoldModel fitted_on_first_rank(const Cluster& cluster, Index inputs, const std::function<FoldModel()>& fit) {
  FoldModel model = cluster.is_first() ? fit() : FoldModel();
  if (cluster.size() == 1) return model;
  std::vector<std::string> texts(model.networks.size());
  std::ranges::transform(model.networks, texts.begin(), [](const Network& network) { return to_string(network); });
  std::tie(model.name, model.outputs, model.training_loss, texts) =
      broadcast(cluster, std::tuple(model.name, model.outputs, model.training_loss, texts));
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (!cluster.is_first()) model.networks.emplace_back(texts[i], inputs, Dtype::float64);
    broadcast_in_place(cluster, model.networks[i].parameters());
  }
  return model;
}

}  // namespace tandem
