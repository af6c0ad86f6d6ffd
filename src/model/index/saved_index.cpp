#include "tandem/model/internal/saved_index.h"

#include "core/fail.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "model/index/search_rows.h"
#include "model/preprocess/examples.h"
#include "model/store/stored.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/compute.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem {
namespace {

TensorFile tensors_of(const SavedIndex& saved) {
  TensorFile file{{{"kind", "index"}}, {{"file_rows", Matrix(1, std::ssize(saved.file_rows), saved.file_rows)}}};
  put_keys(file, "feature", saved.features);
  put_scaling(file, "feature", saved.scaling);
  put_encoding(file, {saved.categories});
  put_index(file, saved.index);
  return file;
}

// The periods of the index's columns, which are encoded and scaled, from those of the features in their own units.
std::vector<double> periods_of_inputs(const std::vector<double>& box, Index features, const Encoding& encoding,
                                      const Scaling& scaling) {
  const bool is_for_features = box.size() == 1 || std::ssize(box) == features;
  if (!is_for_features || (scaling.scale == Scale::none && encoding.is_plain())) return box;
  const std::vector<Index> inputs = encoding.first_inputs(features);
  std::vector<double> periods(inputs.back());
  for (Index col = 0; col < features; ++col) {
    if (!encoding.is_category(col))
      periods[inputs[col]] = box[box.size() == 1 ? 0 : col] / scaling.divisors[inputs[col]];
  }
  return periods;
}

// Puts latitude and longitude in the index's order. Columns that were matched by position may be named the other way.
Table in_coordinate_order(const Table& rows, const SavedIndex& saved) {
  const IndexOptions& options = saved.index.options();
  if (options.metric != Metric::haversine || rows.names() == saved.features.names) return rows;
  const std::optional<bool> named = is_longitude_first(saved.features.names);
  if (!named && !options.longitude_first && is_longitude_first(rows.names()).value_or(false)) {
    fail<DataError>(
        "{} has its longitude first, but the reference has no names that say which is its own; name its columns, or if "
        "its latitude is first, give the queries in that order (--query-columns)",
        rows.source());
  }
  const bool wanted = named.value_or(options.longitude_first);
  return is_longitude_first(rows.names()).value_or(wanted) == wanted ? rows : rows.select_columns({1, 0});
}

// The dtype to search in: the data's, unless the options or the metric say otherwise.
Dtype search_dtype(const ComputeOptions& compute, const IndexOptions& options, Dtype of_data, Scale scale) {
  if (options.metric != Metric::haversine) return compute.dtype.value_or(of_data);
  if (scale != Scale::none) fail<OptionError>("latitude and longitude cannot be scaled");
  if (compute.dtype == Dtype::float32) fail<OptionError>("haversine is computed in float64");
  return Dtype::float64;
}

SavedIndex read_index(const Bytes& bytes, std::optional<Angles> angles = {}) {
  const StoredReader reader{read_safetensors(bytes)};
  try {
    if (reader.text("kind") != "index") fail<DataError>("it holds a {}", in_quotes(reader.text("kind")));
    const ColumnKeys features = reader.keys("feature");
    const Encoding encoding = reader.encoding(std::ssize(features.positions));
    const Index cols = encoding.first_inputs(std::ssize(features.positions)).back();
    SavedIndex saved{reader.index(cols, angles, bytes.source), features, reader.scaling("feature", cols),
                     reader.tensor("file_rows").to_vector<Index>(), encoding.categories};
    if (!saved.file_rows.empty() && std::ssize(saved.file_rows) != saved.index.rows()) {
      fail<DataError>("its rows do not fit together");
    }
    return saved;
  } catch (const Error& error) {
    fail<DataError>("cannot use {} as an index: {}", bytes.source, error.what());
  }
}

}  // namespace

// The stored points are unit vectors, so only the metadata change.
NeighborIndex in_radians(const NeighborIndex& index) {
  if (index.options().metric != Metric::haversine || !index.options().degrees) return index;
  IndexArrays arrays = index.arrays();
  arrays.metadata["angles"] = "radians";
  return {arrays, Device()};
}

SavedIndex in_radians(SavedIndex saved) {
  saved.index = in_radians(saved.index);
  return saved;
}

std::unique_ptr<RowSource> queries_by_position(const SavedIndex& saved, const Table& rows) {
  const Table ordered = in_coordinate_order(rows, saved);
  const Encoding encoding{.categories = saved.categories, .can_fill = false};
  return search_rows(ordered, encoding, encoding.apply(ordered), saved.scaling, saved.index.dtype(),
                     saved.index.options().metric);
}

std::unique_ptr<RowSource> SavedIndex::queries(const Table& rows) const {
  const bool has_names = !features.names.empty() && !rows.names().empty();
  const auto is_in_rows = [&](const std::string& name) { return has_column(rows, name); };
  const bool finds_by_name = has_names && std::ranges::all_of(features.names, is_in_rows);
  return queries_by_position(*this, finds_by_name ? match_columns(rows, features) : rows);
}

void SavedIndex::save(const std::filesystem::path& path) const { write_safetensors(path, tensors_of(*this)); }
std::string SavedIndex::to_bytes() const { return safetensors_bytes(tensors_of(*this)); }
SavedIndex SavedIndex::load(const std::filesystem::path& path) { return read_index(load_bytes(path)); }
SavedIndex load_index(const std::filesystem::path& path, Angles angles) { return read_index(load_bytes(path), angles); }
SavedIndex SavedIndex::from_bytes(std::string_view bytes) {
  return read_index(aligned_copy(bytes, "the index's bytes"));
}

Device open_index_device(const ComputeOptions& compute, Dtype dtype, Index rows, Index cols, Index queries, Index k) {
  const Index rows_each = compute.cluster.sum(rows) / compute.cluster.size();
  const Index queries_each = compute.cluster.sum(queries) / compute.cluster.size();
  return open_device(compute, dtype, search_operations(rows_each, cols, queries_each, k));
}

SavedIndex index_table(const Table& features, const std::vector<std::string>& categorical, Scale scale,
                       const IndexOptions& options, const ComputeOptions& compute, const Table& queries, Index k) {
  const Cluster& cluster = compute.cluster;
  return together(cluster, [&]() -> SavedIndex {
    require_same_columns(features, cluster);
    require_dense_enough_to_search(features, cluster);
    const Encoding encoding = named_categories(features, categorical, cluster);
    const Table inputs = encoding.apply(features);
    // A rank that has no rows has no say in the dtype.
    const auto has_doubles = [&](const Table& own) {
      return own.dtype() == Dtype::float64 && (own.rows() > 0 || cluster.size() == 1);
    };
    const bool is_double = is_true_anywhere(cluster, has_doubles(features) || has_doubles(queries));
    const Dtype dtype = search_dtype(compute, options, is_double ? Dtype::float64 : Dtype::float32, scale);
    const Device device = open_index_device(compute, dtype, inputs.rows(), inputs.cols(), queries.rows(), k);
    Scaling scaling = fit_scaling(inputs, scale, {}, options.progress, cluster);
    encoding.leave_categories_undivided(scaling);
    IndexOptions building = options;
    building.box = periods_of_inputs(options.box, features.cols(), encoding, scaling);
    if (options.metric == Metric::haversine) {
      building.longitude_first = is_longitude_first(features.names()).value_or(options.longitude_first);
    }
    return {{*search_rows(features, encoding, inputs, scaling, dtype, options.metric), device, building, cluster},
            column_keys(features),
            scaling,
            {},
            encoding.categories};
  });
}

NeighborIndex place_index(const NeighborIndex& index, const ComputeOptions& options, Index queries, Index k) {
  if (options.dtype.value_or(index.dtype()) != index.dtype()) {
    fail<OptionError>("the index is {}, and stays so", to_string(index.dtype()));
  }
  const double searching =
      search_operations(index.rows(), index.cols(), queries, k) - search_operations(index.rows(), index.cols(), 0, k);
  const Device device = open_device(options, index.dtype(), searching);
  return device.members() == index.device().members() && !options.memory_limit ? index
                                                                               : NeighborIndex(index.arrays(), device);
}

}  // namespace tandem
