// A model as metadata and tensors. docs/files.md has the layout, which every later release must read.

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "io/safetensors.h"
#include "io/text.h"
#include "model/state.h"

namespace tandem {
namespace {

template <Element T>
Matrix row_of(const std::vector<T>& values) {
  return {1, std::ssize(values), values};
}

void put_keys(TensorFile& file, const std::string& side, const ColumnKeys& keys) {
  file.metadata[side + "_names"] = encode_list(keys.names);
  file.metadata[side + "_file_columns"] = std::to_string(keys.file_cols);
  file.tensors[side + "_positions"] = row_of(keys.positions);
}

void put_scaling(TensorFile& file, const std::string& side, const Scaling& scaling) {
  file.metadata[side + "_scale"] = to_string(scaling.scale);
  file.tensors[side + "_offsets"] = row_of(scaling.offsets);
  file.tensors[side + "_divisors"] = row_of(scaling.divisors);
}

// The checksums show that the file is as it was written, not that its writer was right.
class ModelReader {
 public:
  explicit ModelReader(TensorFile file) : file_(std::move(file)) {}

  Model::State read() const {
    if (text("kind") != "model" || text("method") != "net") {
      fail<DataError>("it holds a {} of method {}", in_quotes(text("kind")), in_quotes(text("method")));
    }
    Coding coding{.task = parse_task(text("task")), .features = keys("feature"), .targets = keys("target")};
    coding.scaling = scaling("feature", coding.inputs());
    if (coding.task == Task::classify) {
      coding.labels = decode_list(text("labels"));
    } else {
      coding.target_scaling = scaling("target", coding.outputs());
    }

    const Matrix parameters = reals("parameters", count_parameters(text("network"), coding.inputs()));
    Network network(text("network"), coding.inputs(), parameters.dtype());
    if (network.outputs() != coding.outputs()) fail<DataError>("its network does not fit its targets");
    network.parameters().copy_from(parameters);
    return {std::move(coding), parse_loss(text("loss")), std::move(network)};
  }

 private:
  const std::string& text(const std::string& key) const {
    const auto found = file_.metadata.find(key);
    if (found == file_.metadata.end()) fail<DataError>("it lacks the entry '{}'", key);
    return found->second;
  }

  const Matrix& tensor(const std::string& name) const {
    const auto found = file_.tensors.find(name);
    if (found == file_.tensors.end()) fail<DataError>("it lacks the tensor '{}'", name);
    return found->second;
  }

  Matrix reals(const std::string& name, Index count) const {
    const Matrix& values = tensor(name);
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (values.rows() != 1 || values.cols() != count || !is_real(values.dtype()) ||
        !std::ranges::all_of(values.to_vector<double>(), is_finite)) {
      fail<DataError>("'{}' is not a row of {}", name, counted(count, "finite number"));
    }
    return values;
  }

  ColumnKeys keys(const std::string& side) const {
    ColumnKeys keys{decode_list(text(side + "_names")), tensor(side + "_positions").to_vector<Index>(),
                    parse_integer(text(side + "_file_columns")).value_or(0)};
    const auto is_in_file = [&](Index position) { return position >= 0 && position < keys.file_cols; };
    if (keys.positions.empty() || !std::ranges::all_of(keys.positions, is_in_file) ||
        (!keys.names.empty() && keys.names.size() != keys.positions.size())) {
      fail<DataError>("its {} columns do not fit together", side);
    }
    return keys;
  }

  Scaling scaling(const std::string& side, Index cols) const {
    Scaling scaling{parse_scale(text(side + "_scale")), reals(side + "_offsets", cols).to_vector<double>(),
                    reals(side + "_divisors", cols).to_vector<double>()};
    if (std::ranges::count(scaling.divisors, 0) > 0) fail<DataError>("its scaling divides by zero");
    return scaling;
  }

  TensorFile file_;
};

TensorFile tensors_of(const Model::State& model) {
  const Coding& coding = model.coding;
  TensorFile file{{{"kind", "model"}, {"method", "net"}, {"network", to_string(model.network)}},
                  {{"parameters", model.network.parameters()}}};
  file.metadata["task"] = to_string(coding.task);
  file.metadata["loss"] = to_string(model.loss);
  put_keys(file, "feature", coding.features);
  put_keys(file, "target", coding.targets);
  put_scaling(file, "feature", coding.scaling);
  if (coding.task == Task::classify) {
    file.metadata["labels"] = encode_list(coding.labels);
  } else {
    put_scaling(file, "target", coding.target_scaling);
  }
  return file;
}

Model read_model(const Bytes& bytes) {
  const ModelReader reader(read_safetensors(bytes));
  try {
    return Model(reader.read());
  } catch (const Error& error) {
    fail<DataError>("cannot use {} as a model: {}", bytes.source, error.what());
  }
}

}  // namespace

void Model::save(const std::filesystem::path& path) const { write_safetensors(path, tensors_of(*state_)); }
Model Model::load(const std::filesystem::path& path) { return read_model(load_bytes(path)); }

std::string Model::to_bytes() const {
  std::string bytes;
  encode_safetensors(tensors_of(*state_), [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

Model Model::from_bytes(std::string_view bytes) {
  const auto aligned = std::make_shared<const std::string>(bytes);
  return read_model({"the model's bytes", *aligned, aligned});
}

bool is_model_file(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && is_safetensors(MappedFile(path).bytes());
}

}  // namespace tandem
