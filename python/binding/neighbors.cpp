#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "binding.h"
#include "radius.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/table.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/places.h"
#include "tandem/model/internal/saved_index.h"
#include "tandem/model/internal/scaling.h"
#include "tandem/neighbors/estimates.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem::python {
namespace {

// `finds_text` makes columns of text categories, as they are for a model.
SavedIndex index_of_table(const Table& features, const std::vector<std::string>& categorical, bool finds_text,
                          IndexOptions options, const ComputeOptions& compute, Index k, Watcher& watcher) {
  options.progress = watcher.callback();
  if (finds_text) return index_examples(features, categorical, Scale::none, options, compute, k);
  return index_table(features, categorical, Scale::none, options, compute, features, k);
}

// Whether a matrix of the features can be searched as it is.
bool takes_raw_rows(const Preprocessor& preprocessor) {
  return preprocessor.encoding.categories.empty() && preprocessor.features.missing_values.empty() &&
         preprocessor.scaling.scale == Scale::none;
}

// With `may_widen`, unscaled rows in float64 stay so, since rounding them could change their neighbours.
Matrix encoded_queries(SavedIndex saved, const Table& rows, bool fills_gaps, bool may_widen) {
  saved.preprocessor.fills_gaps = fills_gaps;
  const bool is_wider = may_widen && rows.dtype() == Dtype::float64 && saved.preprocessor.scaling.scale == Scale::none;
  return read_all(*queries_by_position(saved, rows, is_wider ? Dtype::float64 : saved.index.dtype()));
}

// Which neighbours make an estimate, and how they are weighed.
struct Neighborhood {
  std::optional<Index> k;
  std::optional<double> radius;
  Weights weights;
  nb::object function;  // From a Matrix of distances to one of weights, or None.

  EstimateOptions options(const Queries& queries, Watcher& watcher) const {
    const WeightFunction call = [this](const Matrix& distances) {
      const nb::gil_scoped_acquire gil;
      // The result may borrow a Python array, which must be released under the GIL.
      return nb::cast<Matrix>(function(distances)).clone();
    };
    return {k, weights, !queries, watcher.callback(), radius, function.is_none() ? nullptr : call};
  }
};

void bind_plans(nb::module_& module) {
  nb::class_<IndexOptions>(module, "IndexOptions")
      .def("__init__",
           [](IndexOptions* self, std::string_view algorithm, std::string_view metric, std::vector<double> box) {
             new (self) IndexOptions{parse_neighbor_algorithm(algorithm), parse_metric(metric), std::move(box)};
           })
      .def_prop_ro("metric", [](const IndexOptions& options) { return to_string(options.metric); })
      .def_ro("box", &IndexOptions::box)
      .def_rw("p", &IndexOptions::p)
      .def_rw("column_weights", &IndexOptions::column_weights)
      .def_rw("variances", &IndexOptions::variances)
      .def_rw("covariance", &IndexOptions::covariance)
      .def_rw("inverse_covariance", &IndexOptions::inverse_covariance)
      .def_rw("longitude_first", &IndexOptions::longitude_first)
      .def_rw("chunks", &IndexOptions::chunks)
      .def_rw("depth", &IndexOptions::depth)
      .def_rw("buffer_queries", &IndexOptions::buffer_queries)
      .def_rw("batch_queries", &IndexOptions::batch_queries);
  nb::class_<SearchPlan>(module, "SearchPlan")
      .def_prop_ro("algorithm", [](const SearchPlan& plan) { return to_string(plan.algorithm); })
      .def_ro("reason", &SearchPlan::reason)
      .def_ro("chunks", &SearchPlan::chunks)
      .def_ro("depth", &SearchPlan::depth)
      .def_ro("buffer_queries", &SearchPlan::buffer_queries)
      .def_ro("batch_queries", &SearchPlan::batch_queries)
      .def_ro("index_bytes", &SearchPlan::index_bytes)
      .def_ro("device_bytes", &SearchPlan::device_bytes);
  module.def(
      "open_index_device",
      [](const ComputeOptions& compute, const Matrix& points, Index k, const IndexOptions& options) {
        const Dtype dtype = compute.dtype.value_or(points.dtype());
        return open_index_device(compute, dtype, points.rows(), points.cols(), points.rows(), k, options);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg("options") = IndexOptions(), WithoutGil());
  module.def(
      "tune_buffer_tree",
      [](const Matrix& points, const Matrix& queries, Index k, const Device& device, IndexOptions options,
         Watcher& watcher) {
        options.progress = watcher.callback();
        std::vector<std::tuple<SearchPlan, double, double>> timings;
        for (const PlanTiming& timing :
             tune_buffer_tree(MatrixSource(points), MatrixSource(queries), k, device, options)) {
          timings.emplace_back(timing.plan, timing.build_seconds, timing.search_seconds);
        }
        return timings;
      },
      WithoutGil());
}

void bind_searches(nb::class_<NeighborIndex>& index) {
  index
      .def(
          "search",
          [](const NeighborIndex& self, const Queries& queries, Index k, std::optional<double> radius,
             Watcher& watcher) {
            const SearchOptions options{!queries, watcher.callback(), radius};
            const Neighbors found =
                queries ? self.search(*queries, k, options) : self.search(*self.own_rows(), k, options);
            return std::pair(found.distances, found.indices);
          },
          nb::arg("queries").none(), nb::arg("k"), nb::arg("radius").none(), nb::arg("watcher"), WithoutGil())
      .def(
          "estimate",
          [](const NeighborIndex& self, const Queries& queries, const Matrix& targets, Index classes,
             const Neighborhood& neighborhood, Watcher& watcher) {
            const EstimateOptions options = neighborhood.options(queries, watcher);
            const auto source = source_of(self, queries);
            return classes > 0 ? neighbor_votes(self, *source, targets, classes, options)
                               : neighbor_means(self, *source, targets, options);
          },
          nb::arg("queries").none(), nb::arg("targets"), nb::arg("classes"), nb::arg("neighborhood"),
          nb::arg("watcher"), WithoutGil())
      .def(
          "intervals",
          [](const NeighborIndex& self, const Queries& queries, const Matrix& targets, double coverage,
             const Neighborhood& neighborhood, Watcher& watcher) {
            return neighbor_intervals(self, *source_of(self, queries), targets, neighborhood.options(queries, watcher),
                                      coverage);
          },
          nb::arg("queries").none(), nb::arg("targets"), nb::arg("coverage"), nb::arg("neighborhood"),
          nb::arg("watcher"), WithoutGil())
      .def(
          "outside",
          [](const NeighborIndex& self, const Queries& queries, Watcher& watcher) {
            return neighbor_outside(self, *source_of(self, queries), {!queries, watcher.callback()});
          },
          nb::arg("queries").none(), nb::arg("watcher"), WithoutGil())
      .def(
          "classify",
          [](const NeighborIndex& self, const Queries& queries, const Matrix& labels, Index classes,
             const Neighborhood& neighborhood, Watcher& watcher) {
            return neighbor_classes(self, *source_of(self, queries), labels, classes,
                                    neighborhood.options(queries, watcher));
          },
          nb::arg("queries").none(), nb::arg("labels"), nb::arg("classes"), nb::arg("neighborhood"), nb::arg("watcher"),
          WithoutGil())
      .def(
          "own_outlier_factors",
          [](const NeighborIndex& self, Index k, Watcher& watcher) {
            const OutlierFactors own = find_outlier_factors(self, k, watcher.callback());
            return std::tuple(own.k_distances, own.densities, own.factors);
          },
          WithoutGil())
      .def(
          "outlier_factors",
          [](const NeighborIndex& self, const Matrix& queries, Index k, const Matrix& k_distances,
             const Matrix& densities, Watcher& watcher) {
            return outlier_factors_of(self, MatrixSource(queries), k, {k_distances, densities, {}}, watcher.callback());
          },
          WithoutGil());
}

}  // namespace

void bind_neighbors(nb::module_& module) {
  bind_plans(module);
  nb::class_<Neighborhood>(module, "Neighborhood")
      .def(
          "__init__",
          [](Neighborhood* self, std::optional<Index> k, std::optional<double> radius, std::string_view weights,
             nb::object function) { new (self) Neighborhood{k, radius, parse_weights(weights), std::move(function)}; },
          nb::arg("k").none(), nb::arg("radius").none(), nb::arg("weights"), nb::arg("function").none());
  nb::class_<NeighborIndex> index(module, "NeighborIndex");
  index
      .def(
          "__init__",
          [](NeighborIndex* self, const Matrix& points, const Device& device, IndexOptions options,
             const Cluster& cluster, Watcher& watcher) {
            options.progress = watcher.callback();
            new (self) NeighborIndex(MatrixSource(points), device, options, cluster);
          },
          WithoutGil())
      .def_prop_ro("rows", &NeighborIndex::rows)
      .def_prop_ro("cols", &NeighborIndex::cols)
      .def_prop_ro("dtype", [](const NeighborIndex& self) { return to_string(self.dtype()); })
      .def_prop_ro("device", [](const NeighborIndex& self) { return self.device(); })
      .def_prop_ro("last_device", [](const NeighborIndex& self) { return last_device(self); })
      .def_prop_ro("options", [](const NeighborIndex& self) { return self.options(); })
      .def_prop_ro("takes_either_dtype", [](const NeighborIndex& self) { return takes_either_dtype(self); })
      .def("plan", &NeighborIndex::plan, WithoutGil())
      .def("points", &NeighborIndex::points, WithoutGil())
      .def("place", place_index, WithoutGil());
  bind_searches(index);
  bind_radius_searches(index);

  nb::class_<SavedIndex>(module, "SavedIndex")
      .def("__init__",
           [](SavedIndex* self, const NeighborIndex& held, std::vector<std::string> names) {
             const Table columns(Matrix(0, held.cols()), std::move(names));
             new (self) SavedIndex{held, {column_keys(columns), {}, fit_scaling(columns, Scale::none)}};
           })
      .def_static("of_table", index_of_table, WithoutGil())
      .def_rw("index", &SavedIndex::index, nb::rv_policy::copy)
      .def_prop_ro("feature_names", [](const SavedIndex& self) { return self.preprocessor.features.names; })
      .def_prop_ro("feature_count", [](const SavedIndex& self) { return self.preprocessor.feature_count(); })
      .def_prop_ro("file_rows",
                   [](const SavedIndex& self) {
                     // In Python, an index from before format version 5 has always numbered its own rows.
                     const std::vector<Index> rows =
                         self.preprocessor.encoding.counts_ticks ? std::vector<Index>() : self.file_rows;
                     return Matrix(std::ssize(rows), 1, rows);
                   })
      .def_prop_ro("takes_raw_rows", [](const SavedIndex& self) { return takes_raw_rows(self.preprocessor); })
      .def_prop_ro("feature_weights", [](const SavedIndex& self) { return feature_weights(self); })
      .def("queries", encoded_queries, WithoutGil())
      .def(
          "in_radians", [](const SavedIndex& self) { return in_radians(self); }, WithoutGil())
      .def("save", &SavedIndex::save, WithoutGil())
      .def_static(
          "load", [](const std::filesystem::path& path) { return load_index(path, Angles::radians); }, WithoutGil())
      .def("__getstate__", [](const SavedIndex& self) { return as_bytes(self.to_bytes()); })
      .def("__setstate__", [](SavedIndex* self, const nb::bytes& bytes) {
        new (self) SavedIndex(SavedIndex::from_bytes({bytes.c_str(), bytes.size()}));
      });
  module.def("is_index_file", [](const std::filesystem::path& path) { return file_kind(path) == FileKind::index; });
  module.def(
      "complete_rows",
      [](const Table& table) {
        const std::vector<Index> rows = complete_rows(table);
        return Matrix(std::ssize(rows), 1, rows);
      },
      WithoutGil());
  module.def("without_missing", [](const Table& table) { return without_missing(table); }, WithoutGil());
  module.def("identifier_columns", [](const Table& table) { return identifier_columns(table, {}); }, WithoutGil());
  module.def(
      "ones",
      [](Index count) {
        Matrix ones(count, 1, Dtype::float64);
        fill(ones, 1);
        return ones;
      },
      WithoutGil());
  module.def("is_longitude_first", is_longitude_first);
}

}  // namespace tandem::python
