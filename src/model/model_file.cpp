// A model as metadata and tensors. docs/files.md has the layout, which every later release must read.

#include "core/fail.h"
#include "core/files.h"
#include "io/text.h"
#include "model/state.h"
#include "model/stored.h"
#include "nn/description.h"

namespace tandem {
namespace {

Network read_network(const StoredReader& file, const Coding& coding) {
  const std::string& text = file.text("network");
  const ImageShape input =
      takes_images(text) ? parse_image_shape(file.text("shape")) : ImageShape{1, 1, coding.inputs()};
  if (input.size() != coding.inputs()) fail<DataError>("its images do not fit its features");
  const Matrix parameters = file.reals("parameters", parse_layers(text, input).parameters());
  Network network(text, input, parameters.dtype());
  if (network.outputs() != coding.outputs()) fail<DataError>("its network does not fit its targets");
  network.parameters().copy_from(parameters);
  return network;
}

NeighborEstimator read_neighbors(const StoredReader& file, const Coding& coding) {
  const NeighborIndex index = file.index(coding.inputs());
  const Index cols = std::ssize(coding.targets.positions);
  return {index, file.reals("targets", index.rows() * cols).reshape(index.rows(), cols),
          parse_integer(file.text("k")).value_or(0), parse_weights(file.text("weights"))};
}

Model::State read_state(const StoredReader& file) {
  if (file.text("kind") != "model") {
    fail<DataError>("it holds {} {}", file.text("kind") == "index" ? "an" : "a", in_quotes(file.text("kind")));
  }
  const Method method = parse_method(file.text("method"));
  Coding coding{
      .task = parse_task(file.text("task")), .features = file.keys("feature"), .targets = file.keys("target")};
  coding.scaling = file.scaling("feature", coding.inputs());
  if (coding.task == Task::classify) {
    coding.labels = decode_list(file.text("labels"));
  } else {
    coding.target_scaling = file.scaling("target", coding.outputs());
  }
  if (method == Method::knn) return {coding, parse_loss(file.text("loss")), read_neighbors(file, coding)};
  if (takes_images(file.text("network"))) coding.pixel_order = parse_pixel_order(file.text("pixel_order"));
  return {coding, parse_loss(file.text("loss")), read_network(file, coding)};
}

TensorFile tensors_of(const Model::State& model) {
  const Coding& coding = model.coding;
  TensorFile file{{{"kind", "model"}}, {}};
  if (const auto* neighbors = std::get_if<NeighborEstimator>(&model.estimator)) {
    file.metadata.insert({{"method", "knn"},
                          {"k", std::to_string(neighbors->k)},
                          {"weights", std::string(to_string(neighbors->weights))}});
    file.tensors["targets"] = neighbors->targets.reshape(1, neighbors->targets.size());
    put_index(file, neighbors->index);
  } else {
    file.metadata.insert({{"method", "net"}, {"network", to_string(model.network())}});
    file.tensors["parameters"] = model.network().parameters();
    if (const auto [height, width, channels] = model.network().input_shape(); !model.network().image_layers().empty()) {
      file.metadata["shape"] = fmt::format("{},{},{}", height, width, channels);
      file.metadata["pixel_order"] = to_string(coding.pixel_order);
    }
  }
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
  const StoredReader reader(read_safetensors(bytes));
  try {
    return Model(read_state(reader));
  } catch (const Error& error) {
    fail<DataError>("cannot use {} as a model: {}", bytes.source, error.what());
  }
}

}  // namespace

void Model::save(const std::filesystem::path& path) const { write_safetensors(path, tensors_of(*state_)); }
Model Model::load(const std::filesystem::path& path) { return read_model(load_bytes(path)); }

std::string Model::to_bytes() const { return bytes_of(tensors_of(*state_)); }
Model Model::from_bytes(std::string_view bytes) { return read_model(held_bytes(bytes, "the model's bytes")); }

bool is_model_file(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && is_safetensors(MappedFile(path).bytes());
}

}  // namespace tandem
