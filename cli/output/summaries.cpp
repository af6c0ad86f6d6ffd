#include "output/summaries.h"

#include <fmt/core.h>

#include <algorithm>

#include "tandem/core/threads.h"
#include "tandem/io/internal/choose.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/saved_index.h"
#include "tandem/report/internal/verdict.h"

namespace tandem::cli {
namespace {

void add_logarithms(Report& report, const Model& model) {
  const Preprocessor& preprocessor = preprocessor_of(model);
  Report::List columns;
  const auto add = [&](const ColumnKeys& keys, const Scaling& scaling, const Encoding& encoding) {
    if (scaling.log_floors.empty()) return;
    const std::vector<std::string> names = column_names(keys);
    const std::vector<Index> inputs = encoding.first_inputs(std::ssize(names));
    for (std::size_t col = 0; col < names.size(); ++col) {
      if (scaling.log_floors[inputs[col]] > 0) columns.push_back(names[col]);
    }
  };
  add(preprocessor.features, preprocessor.scaling, preprocessor.encoding);
  add(preprocessor.targets, preprocessor.target_scaling, {});
  if (!columns.empty()) report.add("logarithms", columns);
}

// `net` and `parameters` describe the largest network. If there are other shapes, a table lists them all.
void add_networks(Report& report, const std::vector<Network>& members) {
  struct Shape {
    std::string net;
    Index parameters, networks;
  };
  std::vector<Shape> shapes;
  for (const Network& member : members) {
    const std::string net = to_string(member);
    if (const auto known = std::ranges::find(shapes, net, &Shape::net); known != shapes.end()) {
      ++known->networks;
    } else {
      shapes.push_back({net, member.parameters().size(), 1});
    }
  }
  std::ranges::stable_sort(shapes, std::greater(), &Shape::parameters);
  report.add("net", shapes.front().net);
  report.add("parameters", shapes.front().parameters);
  if (members.size() > 1) report.add("ensemble", std::ssize(members));
  if (shapes.size() == 1) return;
  std::vector<Report::Fields> rows;
  rows.reserve(shapes.size());
  for (const auto& [net, parameters, networks] : shapes)
    rows.push_back({{"networks", networks}, {"parameters", parameters}, {"net", net}});
  report.add_table("nets", std::move(rows));
}

}  // namespace

std::vector<std::string> column_names(const ColumnKeys& keys) {
  std::vector<std::string> names = keys.names;
  names.resize(keys.positions.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = std::to_string(keys.positions[i]);
  }
  return names;
}

std::vector<std::string> output_names(const Model& model) {
  return model.labels().empty() ? column_names(model.targets()) : model.labels();
}

void add_device_table(Report& report, const std::vector<Device>& listed) {
  std::vector<Report::Fields> rows;
  for (const Device& device : listed) {
    const DeviceInfo& info = device.info();
    rows.push_back({{"device", to_string(device)},
                    {"kind", std::string(to_string(info.kind))},
                    {"name", info.name},
                    {"gpu", info.is_gpu},
                    {"compute_units", Index{info.compute_units}},
                    {"clock_mhz", info.clock_mhz > 0 ? Report::Value(Index{info.clock_mhz}) : Report::Value()},
                    {"memory_bytes", Report::Bytes{info.memory_bytes}},
                    {"float64", info.float64}});
  }
  report.add_table("devices", std::move(rows));
}

void add_placement(Report& report, const Device& device, const Cluster& ranks) {
  report.add("device", to_string(device));
  report.add("threads", Index{thread_limit()});
  if (ranks.size() == 1) return;
  report.add("ranks", Index{ranks.size()});
  report.add("rank_devices", ranks.all_gather(to_string(device)));
  report.add("exchanged_bytes",
             Report::Bytes{static_cast<std::size_t>(ranks.sum(static_cast<Index>(ranks.bytes_sent())))});
}

void add_positions(Report& report, const std::string& prefix, Index rows, const Table& coordinates, Index unplaced) {
  report.add(prefix + "rows", rows);
  report.add(prefix + "coordinates", column_names(column_keys(coordinates)));
  report.add(prefix + "rows_without_position", unplaced);
}

void add_unit(Report& report, Unit unit, const IndexOptions& index) {
  if (index.metric != Metric::haversine) return;
  report.add("unit", to_string(unit != Unit::none ? unit : index.degrees ? Unit::deg : Unit::rad));
}

void add_plan(Report& report, const SavedIndex& saved, Index k, const Cluster& ranks) {
  const NeighborIndex& index = saved.index;
  const SearchPlan plan = index.plan(k);
  report.add("metric", to_string(index.options().metric));
  if (const std::optional<double> p = index.options().p) report.add("p", *p);
  Report::List weights;
  for (const double weight : feature_weights(saved)) weights.push_back(fmt::format("{}", weight));
  if (!weights.empty()) report.add("column_weights", weights);
  report.add("algorithm", to_string(plan.algorithm));
  report.add("reason", plan.reason);
  report.add("index_bytes", Report::Bytes{plan.index_bytes});
  if (ranks.size() > 1) report.add("rank_index_bytes", ranks.all_gather(std::to_string(plan.index_bytes)));
  if (plan.algorithm == NeighborAlgorithm::buffer_kd_tree) {
    report.add("chunks", plan.chunks);
    report.add("depth", Index{plan.depth});
    report.add("buffer_queries", plan.buffer_queries);
    report.add("batch_queries", plan.batch_queries);
    report.add("device_bytes", Report::Bytes{plan.device_bytes});
  }
}

void add_model(Report& report, const Model& model, const Cluster& ranks) {
  report.add("task", to_string(model.task()));
  if (model.method() == Method::net && model.members().front().takes_images()) {
    report.add("shape", to_string(model.members().front().input_shape()));
    report.add("pixel_order", to_string(model.pixel_order()));
  } else {
    report.add("features", column_names(model.features()));
  }
  const std::vector<std::string> names = column_names(model.features());
  Report::List categorical;
  for (Index col = 0; col < std::ssize(names); ++col) {
    if (!model.categories(col).empty()) categorical.push_back(names[col]);
  }
  if (!categorical.empty()) report.add("categorical", categorical);
  if (!model.features().missing_values.empty()) report.add("missing_values", model.features().missing_values);
  report.add("targets", column_names(model.targets()));
  if (model.task() == Task::classify) report.add("labels", output_names(model));
  if (model.is_multilabel()) report.add("multilabel", true);
  report.add("scale", to_string(model.scaling().scale));
  add_logarithms(report, model);
  report.add("method", to_string(model.method()));
  if (model.method() == Method::net) {
    add_networks(report, model.members());
  } else {
    const NeighborEstimator& knn = model.neighbors();
    if (knn.k > 0) report.add("k", knn.k);
    if (knn.radius) {
      report.add("radius", *knn.radius);
      add_unit(report, Unit::none, knn.index.options());
    }
    report.add("neighbor_weights", to_string(knn.weights));
    add_plan(report, {knn.index, preprocessor_of(model)}, std::max<Index>(1, knn.k), ranks);
  }
  report.add("dtype", to_string(model.dtype()));
  if (const std::optional<HeldOutScore>& held_out = model.held_out()) {
    report.add(
        "held_out",
        Report::Figures{{{"score", held_out->score}, {"constant", held_out->constant}, {"linear", held_out->linear}},
                        describe_held_out(model)});
  }
}

}  // namespace tandem::cli
