#include "model/store/stored.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/names.h"
#include "io/bytes/text.h"
#include "model/preprocess/inputs.h"
#include "tandem/core/internal/warning.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem {
namespace {

constexpr Names<TimeKind, 4> time_names{"kind of time", {"date", "instant", "utc_instant", "duration"}};

template <Element T>
Matrix row_of(const std::vector<T>& values) {
  return {1, std::ssize(values), values};
}

}  // namespace

void put_keys(TensorFile& file, const std::string& prefix, const ColumnKeys& keys) {
  file.metadata[prefix + "_names"] = encode_list(keys.names);
  file.metadata[prefix + "_file_columns"] = std::to_string(keys.file_cols);
  file.tensors[prefix + "_positions"] = row_of(keys.positions);
  if (keys.index_base) file.metadata[prefix + "_index_base"] = std::to_string(*keys.index_base);
  if (!keys.missing_values.empty()) file.metadata[prefix + "_missing_values"] = encode_list(keys.missing_values);
}

void put_scaling(TensorFile& file, const std::string& prefix, const Scaling& scaling) {
  file.metadata[prefix + "_scale"] = to_string(scaling.scale);
  file.tensors[prefix + "_offsets"] = row_of(scaling.offsets);
  file.tensors[prefix + "_divisors"] = row_of(scaling.divisors);
  if (!scaling.log_floors.empty()) file.tensors[prefix + "_log_floors"] = row_of(scaling.log_floors);
}

void put_preprocessor(TensorFile& file, const Preprocessor& preprocessor) {
  put_keys(file, "feature", preprocessor.features);
  put_scaling(file, "feature", preprocessor.scaling);
  const Encoding& encoding = preprocessor.encoding;
  if (!encoding.counts_ticks) file.metadata["time_unit"] = "seconds";
  for (const auto& [col, kind] : encoding.times) file.metadata[fmt::format("time{}", col)] = time_names[kind];
  for (Index col = 0; col < std::ssize(encoding.categories); ++col) {
    if (encoding.is_category(col))
      file.metadata[fmt::format("categories{}", col)] = encode_list(encoding.categories[col]);
  }
  if (!encoding.fills.empty()) file.tensors["fills"] = row_of(encoding.fills);
}

void put_index(TensorFile& file, const NeighborIndex& index) {
  IndexArrays arrays = index.arrays();
  if (index.options().metric == Metric::haversine) file.metadata["any_angles"] = "yes";
  file.metadata.merge(arrays.metadata);
  file.tensors.merge(arrays.tensors);
}

std::string safetensors_bytes(const TensorFile& file) {
  std::string bytes;
  encode_safetensors(file, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

Bytes aligned_copy(std::string_view bytes, std::string source) {
  const auto held = std::make_shared<const std::string>(bytes);
  return {std::move(source), *held, held};
}

const std::string& StoredReader::text(const std::string& key) const {
  if (!content.metadata.contains(key)) fail<DataError>("it lacks the entry '{}'", key);
  return content.metadata.at(key);
}

void StoredReader::require_kind(std::string_view kind) const {
  const std::string& held = text("kind");
  if (held == kind) return;
  fail<DataError>("it holds {}{}", held == "clusters" ? "" : held == "index" ? "an " : "a ", in_quotes(held));
}

const Matrix& StoredReader::tensor(const std::string& name) const {
  if (!content.tensors.contains(name)) fail<DataError>("it lacks the tensor '{}'", name);
  return content.tensors.at(name);
}

Matrix StoredReader::reals(const std::string& name, Index count) const {
  const Matrix& values = tensor(name);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (values.rows() != 1 || values.cols() != count || !is_real(values.dtype()) ||
      !std::ranges::all_of(values.to_vector<double>(), is_finite)) {
    fail<DataError>("'{}' is not a row of {}", name, counted(count, "finite number"));
  }
  return values;
}

ColumnKeys StoredReader::keys(const std::string& prefix) const {
  ColumnKeys keys{decode_list(text(prefix + "_names")), tensor(prefix + "_positions").to_vector<Index>(),
                  parse_integer(text(prefix + "_file_columns")).value_or(0)};
  if (has(prefix + "_index_base")) keys.index_base = text(prefix + "_index_base") == "0" ? 0 : 1;
  if (has(prefix + "_missing_values")) keys.missing_values = decode_list(text(prefix + "_missing_values"));
  const auto is_in_file = [&](Index position) { return position >= 0 && position < keys.file_cols; };
  if (keys.positions.empty() || !std::ranges::all_of(keys.positions, is_in_file) ||
      (!keys.names.empty() && keys.names.size() != keys.positions.size())) {
    fail<DataError>("its {} columns do not fit together", prefix);
  }
  return keys;
}

Scaling StoredReader::scaling(const std::string& prefix, Index cols) const {
  Scaling scaling{parse_scale(text(prefix + "_scale")), reals(prefix + "_offsets", cols).to_vector<double>(),
                  reals(prefix + "_divisors", cols).to_vector<double>()};
  if (std::ranges::count(scaling.divisors, 0) > 0) fail<DataError>("its scaling divides by zero");
  if (const std::string name = prefix + "_log_floors"; content.tensors.contains(name)) {
    scaling.log_floors = reals(name, cols).to_vector<double>();
    if (scaling.scale != Scale::standard || std::ranges::min(scaling.log_floors) < 0)
      fail<DataError>("'{}' does not fit its scaling", name);
  }
  return scaling;
}

Preprocessor StoredReader::preprocessor() const {
  Preprocessor found{
      .features = keys("feature"), .encoding = {.counts_ticks = !has("time_unit")}, .fills_gaps = has("fills")};
  Encoding& encoding = found.encoding;
  for (Index col = 0; col < found.feature_count(); ++col) {
    if (const std::string key = fmt::format("time{}", col); has(key)) {
      encoding.times[col] = time_names.parse(text(key));
    }
    if (const std::string key = fmt::format("categories{}", col); has(key)) {
      encoding.categories.resize(found.feature_count());
      encoding.categories[col] = decode_list(text(key));
    }
  }
  if (found.fills_gaps) encoding.fills = reals("fills", found.inputs()).to_vector<double>();
  found.scaling = scaling("feature", found.inputs());
  return found;
}

NeighborIndex StoredReader::index(const Preprocessor& preprocessor, std::optional<Angles> angles,
                                  const std::string& source) const {
  IndexArrays arrays{content.metadata, content.tensors};
  const std::string wanted = angles == Angles::degrees ? "degrees" : "radians";
  if (angles && has("any_angles")) arrays.metadata["angles"] = wanted;
  NeighborIndex index(arrays, Device());
  const std::vector<Index>& codes = index.options().code_columns;
  const InputLayout layout(preprocessor.encoding, preprocessor.feature_count(),
                           codes.empty() ? CategoryForm::one_hot : CategoryForm::code_twice);
  if (index.cols() != layout.cols() || codes != layout.code_columns())
    fail<DataError>("its index does not fit its columns");
  if (index.options().metric != Metric::haversine) return index;

  if (!has("any_angles") && text("angles") != wanted) {
    warn({Warning::Kind::data,
          fmt::format("{}: an older Tandem saved this, so its queries and distances are in {}, not {}; "
                      "to lift that, save or train it again",
                      source, index.options().degrees ? "degrees" : "radians", wanted)});
  }
  const std::vector<std::string>& names = preprocessor.features.names;
  if (!index.options().longitude_first && is_longitude_first(names).value_or(false)) {
    warn({Warning::Kind::data,
          fmt::format("{} took {} for the latitude; build it again from its table", source, in_quotes(names[0]))});
  }
  return index;
}

}  // namespace tandem
