#include "model/index/saved_index.h"

#include "core/fail.h"
#include "device/device.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "model/index/search_rows.h"
#include "model/preprocess/encoding.h"
#include "model/preprocess/examples.h"
#include "model/preprocess/fitted.h"
#include "neighbors/metric/coordinates.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/compute.h"
#include "tandem/neighbors/internal/home.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem {
namespace {

// How an index that is already built holds its categories.
CategoryForm category_form_of(const IndexOptions& options) {
  return options.code_columns.empty() ? CategoryForm::one_hot : CategoryForm::code_twice;
}

// The periods of the index's columns, which are encoded and scaled, from those of the features in their own units.
std::vector<double> periods_of_columns(const std::vector<double>& box, const Preprocessor& preprocessor,
                                       const InputLayout& layout) {
  const Index features = preprocessor.feature_count();
  const bool is_for_features = box.size() == 1 || std::ssize(box) == features;
  if (!is_for_features || (preprocessor.scaling.scale == Scale::none && layout.places().empty())) return box;
  const Scaling scaling = layout.scaling_of_columns(preprocessor.scaling);
  std::vector<double> periods(layout.cols());
  for (const Index col : numeric_features(preprocessor.encoding, features)) {
    const Index own = layout.places().empty() ? col : layout.places()[col].column;
    periods[own] = box[box.size() == 1 ? 0 : col] / scaling.divisors[own];
  }
  return periods;
}

// The weights of the index's columns, from those of the features. All the columns of a category have its weight.
std::vector<double> weights_of_columns(const std::vector<double>& weights, const InputLayout& layout) {
  if (weights.empty() || layout.places().empty()) return weights;
  if (weights.size() != layout.places().size()) {
    fail<ShapeError>("there are {} column weights for {} features", weights.size(), layout.places().size());
  }
  std::vector<double> repeated;
  for (std::size_t feature = 0; const InputLayout::Place& place : layout.places()) {
    repeated.insert(repeated.end(), place.columns, weights[feature++]);
  }
  return repeated;
}

void require_metric_suits(Metric metric, const Table& features, const Encoding& encoding, Scale scale) {
  const bool has_own_scale = metric == Metric::seuclidean || metric == Metric::mahalanobis;
  if (has_own_scale && scale != Scale::none) {
    fail<OptionError>("{} scales the columns itself, so the scaling must be none", to_string(metric));
  }
  for (Index col = 0; col < features.cols() && (has_own_scale || metric == Metric::correlation); ++col) {
    if (!encoding.is_category(col)) continue;
    fail<DataError>("{}: {} takes only numbers, but this column is a category", features.locate(0, col),
                    to_string(metric));
  }
  if (metric == Metric::haversine && !encoding.times.empty()) {
    fail<DataError>("{}: an angle must be one number, not hours or degrees with minutes; convert the column",
                    features.locate(0, encoding.times.begin()->first));
  }
}

// Puts latitude and longitude in the index's order. Columns that were matched by position may be named the other way.
Table in_coordinate_order(const Table& rows, const SavedIndex& saved) {
  const IndexOptions& options = saved.index.options();
  if (options.metric != Metric::haversine || rows.names() == saved.preprocessor.features.names) return rows;
  const std::optional<bool> named = is_longitude_first(saved.preprocessor.features.names);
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

// Asking for TF32 or for sizes of launches is asking for a GPU.
bool chooses_for_each_call(const ComputeOptions& compute, const IndexOptions& options) {
  return compute.device == "auto" && !compute.tf32 && compute.tuning == Tuning() &&
         simplest_metric(options) != Metric::minkowski;
}

Device open_one_device(ComputeOptions compute, Dtype dtype, const IndexOptions& options, double operations) {
  if (compute.device == "auto" && simplest_metric(options) == Metric::minkowski) compute.device = "cpu";
  return open_device(compute, dtype, operations);
}

// A choice that follows from sizes and specifications alone. Ranks must agree on it, and a training must repeat it.
Device open_repeatably(const ComputeOptions& compute, Dtype dtype, Index rows, Index cols, Index queries, Index k,
                       const IndexOptions& options) {
  const Index rows_each = compute.cluster.sum(rows) / compute.cluster.size();
  const Index queries_each = compute.cluster.sum(queries) / compute.cluster.size();
  const Device device = open_one_device(compute, dtype, options, search_operations(rows_each, cols, queries_each, k));
  const bool may_move = chooses_for_each_call(compute, options) && compute.cluster.size() == 1;
  return may_move ? remembering(device, device_request(compute, dtype)) : device;
}

SavedIndex read_index(const Bytes& bytes, std::optional<Angles> angles = {}) {
  const StoredReader reader{read_safetensors(bytes)};
  try {
    if (reader.text("kind") != "clusters") reader.require_kind("index");
    return saved_index_in(reader, angles, bytes.source);
  } catch (const Error& error) {
    fail<DataError>("cannot use {} as an index: {}", bytes.source, error.what());
  }
}

// A rank that has no rows has no say in the dtype.
bool has_doubles(const Table& own, const Cluster& cluster) {
  return is_true_anywhere(cluster, own.dtype() == Dtype::float64 && (own.rows() > 0 || cluster.size() == 1));
}

SavedIndex fit_index(const Table& given, const std::vector<std::string>& categorical, bool is_training, Scale scale,
                     const IndexOptions& options, const ComputeOptions& compute, const Table& queries, Index k) {
  const Cluster& cluster = compute.cluster;
  if (!options.code_columns.empty())
    fail<OptionError>("a table's columns of codes are given as its categorical features");
  require_same_columns(given, cluster);
  require_dense_enough_to_search(given, cluster);
  const FoundCategories found = is_training ? FoundCategories::text : FoundCategories::declared;
  const Table features = categorical.empty() && found == FoundCategories::declared ? given : given.loaded();
  if (options.metric == Metric::haversine) require_no_sexagesimal(features, tally_first_rows(features));
  Problems problems;
  Preprocessor preprocessor{column_keys(features), find_encoding(features, categorical, found, cluster, problems)};
  const Encoding& encoding = preprocessor.encoding;
  const GapPolicy gaps{.missing_remedy = "; to leave such rows out, pass --missing drop", .advises_categories = true};
  const auto diagnose = [&](Problems& all) { find_feature_problems(features, encoding, gaps, all); };
  if (!problems.empty()) diagnose(problems);
  problems.throw_if_any(features.source());
  require_metric_suits(options.metric, features, encoding, scale);

  // The angle between one-hot rows is not that between their codes.
  const CategoryForm form = options.metric == Metric::cosine ? CategoryForm::one_hot : CategoryForm::code_twice;
  const InputLayout layout(encoding, features.cols(), form);
  const Table inputs = encode(features, encoding, gaps, form);
  const bool is_double = has_doubles(features, cluster) || has_doubles(queries, cluster);
  const Dtype dtype = search_dtype(compute, options, is_double ? Dtype::float64 : Dtype::float32, scale);
  const auto open = is_training ? open_repeatably : open_index_device;
  const Device device = open(compute, dtype, inputs.rows(), inputs.cols(), queries.rows(), k, options);
  const Scaling of_columns = reporting_all_problems(
      features.source(), [&] { return fit_scaling(inputs, scale, {}, options.progress, cluster); }, diagnose);
  preprocessor.scaling = layout.scaling_of_inputs(of_columns, inputs, {}, cluster);

  IndexOptions building = options;
  building.box = periods_of_columns(options.box, preprocessor, layout);
  building.column_weights = weights_of_columns(options.column_weights, layout);
  building.code_columns = layout.code_columns();
  if (options.metric == Metric::haversine) {
    building.longitude_first = is_longitude_first(features.names()).value_or(options.longitude_first);
  }
  SavedIndex saved{
      {*search_rows(features, inputs, preprocessor, layout, gaps, dtype, building), device, building, cluster},
      preprocessor};
  if (features.rows() != features.file_rows() && cluster.size() == 1) {
    for (Index row = 0; row < features.rows(); ++row) saved.file_rows.push_back(features.file_row(row));
  }
  return saved;
}

}  // namespace

TensorFile index_file(const SavedIndex& saved) {
  TensorFile file{{{"kind", "index"}}, {{"file_rows", Matrix(1, std::ssize(saved.file_rows), saved.file_rows)}}};
  put_preprocessor(file, saved.preprocessor);
  put_index(file, saved.index);
  return file;
}

SavedIndex saved_index_in(const StoredReader& reader, std::optional<Angles> angles, const std::string& source) {
  const Preprocessor preprocessor = reader.preprocessor();
  SavedIndex saved{reader.index(preprocessor, angles, source), preprocessor,
                   reader.tensor("file_rows").to_vector<Index>()};
  if (!saved.file_rows.empty() && std::ssize(saved.file_rows) != saved.index.rows()) {
    fail<DataError>("its rows do not fit together");
  }
  return saved;
}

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

std::vector<double> feature_weights(const SavedIndex& saved) {
  const IndexOptions& options = saved.index.options();
  const InputLayout layout(saved.preprocessor.encoding, saved.preprocessor.feature_count(), category_form_of(options));
  if (options.column_weights.empty() || layout.places().empty()) return options.column_weights;
  std::vector<double> weights(layout.places().size());
  std::ranges::transform(layout.places(), weights.begin(),
                         [&](const InputLayout::Place& place) { return options.column_weights[place.column]; });
  return weights;
}

std::unique_ptr<RowSource> queries_by_position(const SavedIndex& saved, const Table& rows, std::optional<Dtype> dtype) {
  const Preprocessor& preprocessor = saved.preprocessor;
  if (rows.cols() != preprocessor.feature_count()) {
    fail<ShapeError>("{} has {} columns, but the index has {}", rows.source(), rows.cols(),
                     preprocessor.feature_count());
  }
  const Table features = as_fitted(in_coordinate_order(rows, saved), preprocessor);
  const IndexOptions& options = saved.index.options();
  if (options.metric == Metric::haversine) require_no_sexagesimal(features, tally_first_rows(features));
  const CategoryForm form = category_form_of(options);
  GapPolicy gaps = gaps_of(preprocessor);
  if (preprocessor.targets.positions.empty()) gaps.missing_remedy = "; to leave such rows out, pass --missing drop";
  return search_rows(features, encode(features, preprocessor.encoding, gaps, form), preprocessor,
                     {preprocessor.encoding, features.cols(), form}, gaps, dtype.value_or(saved.index.dtype()),
                     options);
}

std::unique_ptr<RowSource> SavedIndex::queries(const Table& rows) const {
  const ColumnKeys& features = preprocessor.features;
  const bool has_names = !features.names.empty() && !rows.names().empty();
  const auto is_in_rows = [&](const std::string& name) { return has_column(rows, name); };
  const bool finds_by_name = has_names && std::ranges::all_of(features.names, is_in_rows);
  return queries_by_position(*this, finds_by_name ? match_columns(rows, features) : rows);
}

void SavedIndex::save(const std::filesystem::path& path) const { write_safetensors(path, index_file(*this)); }
std::string SavedIndex::to_bytes() const { return safetensors_bytes(index_file(*this)); }
SavedIndex SavedIndex::load(const std::filesystem::path& path) { return read_index(load_bytes(path)); }
SavedIndex load_index(const std::filesystem::path& path, Angles angles) { return read_index(load_bytes(path), angles); }
SavedIndex SavedIndex::from_bytes(std::string_view bytes) {
  return read_index(aligned_copy(bytes, "the index's bytes"));
}

Device open_index_device(const ComputeOptions& compute, Dtype dtype, Index rows, Index cols, Index queries, Index k,
                         const IndexOptions& options) {
  return chooses_for_each_call(compute, options) && compute.cluster.size() == 1
             ? choose_home(device_request(compute, dtype), options, rows, cols, queries, k)
             : open_repeatably(compute, dtype, rows, cols, queries, k, options);
}

SavedIndex index_table(const Table& features, const std::vector<std::string>& categorical, Scale scale,
                       const IndexOptions& options, const ComputeOptions& compute, const Table& queries, Index k) {
  return together(compute.cluster, [&] {
    return fit_index(features, categorical, /*is_training=*/false, scale, options, compute, queries, k);
  });
}

SavedIndex index_examples(const Table& features, const std::vector<std::string>& categorical, Scale scale,
                          const IndexOptions& options, const ComputeOptions& compute, Index k) {
  return fit_index(features, categorical, /*is_training=*/true, scale, options, compute, features.slice(0, 0), k);
}

NeighborIndex place_index(const NeighborIndex& index, const ComputeOptions& options, Index queries, Index k) {
  if (options.dtype.value_or(index.dtype()) != index.dtype()) {
    fail<OptionError>("the index is {}, and stays so", to_string(index.dtype()));
  }
  const double searching =
      search_operations(index.rows(), index.cols(), queries, k) - search_operations(index.rows(), index.cols(), 0, k);
  const Device device = chooses_for_each_call(options, index.options())
                            ? choose_home(device_request(options, index.dtype()), index, queries, k)
                            : open_one_device(options, index.dtype(), index.options(), searching);
  const bool stays = device.members() == index.device().members() && !options.memory_limit;
  return with_placement(stays ? index : NeighborIndex(index.arrays(), without_choice(device)), device, index);
}

}  // namespace tandem
