// DBSCAN, the minimum spanning tree and HDBSCAN.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "binding.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/saved_clusters.h"
#include "tandem/spatial/cluster_sizes.h"

namespace tandem::python {
namespace {

Device device_for_results(const NeighborIndex& index, bool on_device) {
  return on_device ? index.device().members().front() : Device();
}

auto dbscan_of(const NeighborIndex& index, double radius, Index min_samples, const std::optional<Matrix>& weights,
               Index min_size, const Cluster& ranks, bool on_device, Watcher& watcher) {
  DbscanClusters found = dbscan(index, radius,
                                {.min_samples = min_samples,
                                 .weights = weights ? std::optional(weights->to_vector<double>()) : std::nullopt,
                                 .result_device = device_for_results(index, on_device),
                                 .progress = watcher.callback()});
  if (min_size > 1) found = without_small_clusters(found, min_size, ranks);
  return std::tuple(found.labels, found.core_rows, found.count);
}

auto spanning_tree_of(const NeighborIndex& index, Index min_samples, bool on_device, Watcher& watcher) {
  const SpanningTree tree = minimum_spanning_tree(index, {.min_samples = min_samples,
                                                          .result_device = device_for_results(index, on_device),
                                                          .progress = watcher.callback()});
  return std::pair(tree.edges, tree.weights);
}

auto as_pair(const Memberships& memberships) { return std::pair(memberships.labels, memberships.probabilities); }

void bind_hdbscan_options(nb::module_& module) {
  nb::class_<HdbscanOptions>(module, "HdbscanOptions")
      .def(nb::init())
      .def_rw("min_cluster_size", &HdbscanOptions::min_cluster_size)
      .def_rw("min_samples", &HdbscanOptions::min_samples, nb::arg().none())
      .def_prop_rw(
          "selection", [](const HdbscanOptions& self) { return to_string(self.selection); },
          [](HdbscanOptions& self, std::string_view name) { self.selection = parse_cluster_selection(name); })
      .def_rw("selection_epsilon", &HdbscanOptions::selection_epsilon)
      .def_rw("max_cluster_size", &HdbscanOptions::max_cluster_size, nb::arg().none())
      .def_rw("allow_single_cluster", &HdbscanOptions::allow_single_cluster)
      .def_rw("alpha", &HdbscanOptions::alpha);
}

void bind_hdbscan(nb::module_& module) {
  nb::class_<Hdbscan>(module, "Hdbscan")
      .def(
          "__init__",
          [](Hdbscan* self, const NeighborIndex& index, HdbscanOptions options, Watcher& watcher) {
            options.progress = watcher.callback();
            new (self) Hdbscan(index, options);
          },
          WithoutGil())
      .def_prop_ro("options", [](const Hdbscan& self) { return self.options(); })
      .def_prop_ro("count", &Hdbscan::count)
      .def_prop_ro("memberships", [](const Hdbscan& self) { return as_pair(self.memberships()); })
      .def("with_index", &Hdbscan::with_index, WithoutGil())
      .def(
          "centroids", [](const Hdbscan& self, const Matrix& rows) { return self.centroids(MatrixSource(rows)); },
          WithoutGil())
      .def(
          "medoids", [](const Hdbscan& self, Watcher& watcher) { return self.medoids(watcher.callback()); },
          WithoutGil())
      .def("dbscan_clustering", &Hdbscan::dbscan_clustering, WithoutGil())
      .def(
          "predict",
          [](const Hdbscan& self, const Matrix& queries, Watcher& watcher) {
            return as_pair(self.predict(MatrixSource(queries), watcher.callback()));
          },
          WithoutGil());
}

}  // namespace

void bind_clustering(nb::module_& module) {
  module.def("dbscan", dbscan_of, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), WithoutGil());
  module.def("minimum_spanning_tree", spanning_tree_of, WithoutGil());
  bind_hdbscan_options(module);
  bind_hdbscan(module);
  nb::class_<SavedClusters>(module, "SavedClusters")
      .def(nb::init<SavedIndex, Hdbscan, std::vector<Index>>())
      .def_ro("rows", &SavedClusters::rows, nb::rv_policy::copy)
      .def_ro("clusters", &SavedClusters::clusters, nb::rv_policy::copy)
      .def_ro("left_out_labels", &SavedClusters::left_out_labels)
      .def("save", &SavedClusters::save, WithoutGil())
      .def_static(
          "load", [](const std::filesystem::path& path) { return load_clusters(path, Angles::radians); }, WithoutGil())
      .def("__getstate__", [](const SavedClusters& self) { return as_bytes(self.to_bytes()); })
      .def("__setstate__", [](SavedClusters* self, const nb::bytes& bytes) {
        new (self) SavedClusters(SavedClusters::from_bytes({bytes.c_str(), bytes.size()}));
      });
  module.def("is_clusters_file",
             [](const std::filesystem::path& path) { return file_kind(path) == FileKind::clusters; });
}

}  // namespace tandem::python
