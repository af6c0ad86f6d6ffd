// A Model as metadata and tensors. docs/models.md has the layout, which every later release must read.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/mapped_file.h"
#include "core/names.h"
#include "io/bytes/text.h"
#include "io/formats/file_format.h"
#include "model/error_bars/stored.h"
#include "model/model.h"
#include "model/store/encog.h"
#include "model/store/stored.h"
#include "nn/layers.h"
#include "tandem/model/internal/images.h"

namespace tandem {
namespace {

constexpr Names<Uncalibrated, 4> uncalibrated_names{
    "reason", {"earlier_release", "no_held_rows", "trained_further", "weights_set"}};

// The entries of an ensemble's further networks are numbered from 1.
std::string member_entry(const std::string& name, std::size_t member) {
  return member == 0 ? name : name + std::to_string(member);
}

void put_networks(TensorFile& file, const ModelState& model) {
  const Network& first = model.network();
  const Ensemble& members = model.ensemble();
  file.metadata["method"] = "net";
  for (std::size_t i = 0; i < members.size(); ++i) {
    const std::string text = to_string(members[i]);
    if (i == 0 || text != file.metadata["network"]) file.metadata[member_entry("network", i)] = text;
    file.tensors[member_entry("parameters", i)] = members[i].parameters();
  }
  if (!model.shares.empty()) file.tensors["shares"] = Matrix(1, std::ssize(model.shares), model.shares);
  if (const std::optional<HeldOutScore>& held = model.held_out)
    file.tensors["held_out"] = Matrix(1, 3, std::vector{held->score, held->constant, held->linear});
  if (model.member_settings) file.tensors["member_settings"] = *model.member_settings;
  if (model.terms > 0) file.metadata["terms"] = std::to_string(model.terms);
  if (model.domain) put_domain(file, *model.domain);
  put_error_bars(file, model.error_bars);
  if (model.error_bars.empty() && model.uncalibrated != Uncalibrated::earlier_release)
    file.metadata["uncalibrated"] = uncalibrated_names[model.uncalibrated];
  if (model.reports_spread) file.metadata["spread"] = "yes";
  if (model.is_from_recipe) file.metadata["recipe"] = "yes";
  if (const auto [height, width, channels] = first.input_shape(); first.takes_images()) {
    file.metadata["shape"] = fmt::format("{},{},{}", height, width, channels);
    file.metadata["pixel_order"] = to_string(model.preprocessor.pixel_order);
  }
}

Ensemble read_networks(const StoredReader& file, const Preprocessor& preprocessor) {
  const std::string& first = file.text("network");
  const ImageShape input =
      takes_images(first) ? parse_image_shape(file.text("shape")) : ImageShape{1, 1, preprocessor.inputs()};
  if (input.size() != preprocessor.inputs()) fail<DataError>("its images do not fit its features");
  Ensemble members;
  do {
    const std::string key = member_entry("network", members.size());
    const std::string& text = file.has(key) ? file.text(key) : first;
    if (takes_images(text) != takes_images(first)) fail<DataError>("only some of its networks take images");
    const Matrix parameters =
        file.reals(member_entry("parameters", members.size()), parameter_count(parse_layers(text, input)));
    const Network& member = members.emplace_back(text, input, file.tensor("parameters").dtype());
    if (member.outputs() != preprocessor.outputs()) fail<DataError>("its network does not fit its targets");
    member.parameters().copy_from(parameters);
  } while (file.has(member_entry("parameters", members.size())));
  return members;
}

std::vector<double> read_shares(const StoredReader& file, Index members) {
  if (!file.has("shares")) return {};
  std::vector<double> shares = file.reals("shares", members).to_vector<double>();
  if (std::ranges::min(shares) < 0 || std::abs(std::accumulate(shares.begin(), shares.end(), 0.0) - 1) > 1e-6)
    fail<DataError>("its networks' shares are not parts of 1");
  return shares;
}

// A score need not be finite.
std::optional<HeldOutScore> read_held_out(const StoredReader& file) {
  if (!file.has("held_out")) return std::nullopt;
  const std::vector<double> scores = file.tensor("held_out").to_vector<double>();
  if (scores.size() != 3) fail<DataError>("'held_out' is not three scores");
  return HeldOutScore{scores[0], scores[1], scores[2]};
}

std::optional<Matrix> read_member_settings(const StoredReader& file, Index members) {
  if (!file.has("member_settings")) return std::nullopt;
  const Matrix& settings = file.tensor("member_settings");
  if (settings.rows() != members || settings.dtype() != Dtype::float64)
    fail<DataError>("'member_settings' is not a row of float64 for each network");
  return settings.clone();  // The file may be mapped.
}

Index read_terms(const StoredReader& file, Index members) {
  const Index terms = file.has("terms") ? parse_integer(file.text("terms")).value_or(-1) : 0;
  if (terms < 0 || terms > members) fail<DataError>("'terms' is not a count of its networks");
  return terms;
}

std::optional<double> read_radius(const StoredReader& file, const NeighborIndex& index) {
  if (!file.has("radius")) return std::nullopt;
  const Matrix& stored = file.tensor("radius");
  if (stored.size() != 1 || !(stored.at(0, 0) >= 0)) fail<DataError>("its radius is not one number of 0 or more");
  return radius_for(index, stored.at(0, 0),
                    index.options().metric == Metric::haversine && file.text("angles") == "degrees");
}

ModelState read_state(const StoredReader& file, std::optional<Angles> angles, const std::string& source) {
  file.require_kind("model");
  const Method method = parse_method(file.text("method"));
  Preprocessor preprocessor = file.preprocessor();
  preprocessor.task = parse_task(file.text("task"));
  preprocessor.targets = file.keys("target");
  const Loss loss = parse_loss(file.text("loss"));
  if (preprocessor.is_multilabel() != (loss == Loss::binary_cross_entropy) ||
      (preprocessor.is_multilabel() && method == Method::knn) ||
      (loss == Loss::poisson && (method == Method::knn || preprocessor.task != Task::regress))) {
    fail<DataError>("its loss or its method does not fit its targets");
  }
  if (preprocessor.has_classes()) {
    preprocessor.labels = decode_list(file.text("labels"));
    preprocessor.has_text_labels = file.has("text_labels");
  } else if (preprocessor.task == Task::regress) {
    preprocessor.target_scaling = file.scaling("target", preprocessor.outputs());
    if (loss == Loss::poisson && !preprocessor.target_scaling.log_floors.empty())
      fail<DataError>("its loss does not fit the logarithm of a target");
  }
  if (method == Method::knn) {
    const NeighborIndex index = file.index(preprocessor, angles, source);
    const Index cols = std::ssize(preprocessor.targets.positions);
    return {preprocessor, loss,
            NeighborEstimator{index, file.reals("targets", index.rows() * cols).reshape(index.rows(), cols),
                              parse_integer(file.text("k")).value_or(0), parse_weights(file.text("weights")),
                              read_radius(file, index)}};
  }
  if (takes_images(file.text("network"))) preprocessor.pixel_order = parse_pixel_order(file.text("pixel_order"));
  const Ensemble members = read_networks(file, preprocessor);
  return {.preprocessor = preprocessor,
          .loss = loss,
          .estimator = members,
          .reports_spread = file.has("spread"),
          .shares = read_shares(file, std::ssize(members)),
          .held_out = read_held_out(file),
          .member_settings = read_member_settings(file, std::ssize(members)),
          .terms = read_terms(file, std::ssize(members)),
          .domain = read_domain(file, preprocessor),
          .error_bars = read_error_bars(file, preprocessor),
          .uncalibrated = file.has("uncalibrated") ? uncalibrated_names.parse(file.text("uncalibrated"))
                                                   : Uncalibrated::earlier_release,
          .is_from_recipe = file.has("recipe")};
}

TensorFile tensors_of(const ModelState& model) {
  const Preprocessor& preprocessor = model.preprocessor;
  TensorFile file{{{"kind", "model"}}, {}};
  if (const auto* neighbors = std::get_if<NeighborEstimator>(&model.estimator)) {
    file.metadata.insert({{"method", "knn"},
                          {"k", std::to_string(neighbors->k)},
                          {"weights", std::string(to_string(neighbors->weights))}});
    file.tensors["targets"] = neighbors->targets.reshape(1, neighbors->targets.size());
    if (neighbors->radius) file.tensors["radius"] = Matrix(1, 1, std::vector{*neighbors->radius});
    put_index(file, neighbors->index);
  } else {
    put_networks(file, model);
  }
  file.metadata["task"] = to_string(preprocessor.task);
  file.metadata["loss"] = to_string(model.loss);
  put_preprocessor(file, preprocessor);
  put_keys(file, "target", preprocessor.targets);
  if (preprocessor.has_classes()) {
    file.metadata["labels"] = encode_list(preprocessor.labels);
    if (preprocessor.has_text_labels) file.metadata["text_labels"] = "yes";
  } else if (preprocessor.task == Task::regress) {
    put_scaling(file, "target", preprocessor.target_scaling);
  }
  return file;
}

Model read_model(const Bytes& bytes, std::optional<Angles> angles = {}) {
  const bool is_encog = detect_format(bytes.view) == FileFormat::encog_network;
  const StoredReader reader{is_encog ? TensorFile() : read_safetensors(bytes)};
  try {
    if (!is_encog) return Model(read_state(reader, angles, bytes.source));
    const auto [preprocessor, loss, network] =
        while_unchanged([&] { bytes.require_unchanged(); }, [&] { return read_encog_network(bytes); });
    return Model({preprocessor, loss, Ensemble{network}});
  } catch (const Error& error) {
    fail<DataError>("cannot use {} as a model: {}", bytes.source, error.what());
  }
}

}  // namespace

void Model::save(const std::filesystem::path& path) const { write_safetensors(path, tensors_of(*state_)); }
Model Model::load(const std::filesystem::path& path) { return read_model(load_bytes(path)); }
Model load_model(const std::filesystem::path& path, Angles angles) { return read_model(load_bytes(path), angles); }

std::string Model::to_bytes() const { return safetensors_bytes(tensors_of(*state_)); }
Model Model::from_bytes(std::string_view bytes) { return read_model(aligned_copy(bytes, "the model's bytes")); }

FileKind file_kind(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return FileKind::other;
  const MappedFile file(path);
  if (has_metadata(file.bytes(), "kind", "index")) return FileKind::index;
  if (has_metadata(file.bytes(), "kind", "clusters")) return FileKind::clusters;
  if (has_metadata(file.bytes(), "kind", "checkpoint")) return FileKind::checkpoint;
  if (detect_format(file.bytes()) == FileFormat::encog_network) return FileKind::encog_network;
  return detect_format(file.bytes()) == FileFormat::safetensors ? FileKind::model : FileKind::other;
}

}  // namespace tandem
