#pragma once

#include <functional>

#include "tandem/model/internal/places.h"
#include "tandem/model/model.h"
#include "tandem/model/saved_index.h"

namespace tandem {

struct ClassifiedRows;

// A knn model from an index that is already built. `targets` has a row for each row of the index.
Model neighbor_model(const SavedIndex& saved, const Table& targets, Task task, Index k, Weights weights,
                     std::optional<double> radius);

// Model::intervals() and Model::outside() for the parts of a knn model. `targets` are float64, on the CPU.
Intervals neighbor_intervals(const NeighborIndex& index, const RowSource& queries, const Matrix& targets,
                             const EstimateOptions& options, double coverage);
Matrix neighbor_outside(const NeighborIndex& index, const RowSource& queries, const SearchOptions& options);

const Preprocessor& preprocessor_of(const Model& model);
// The loss that the networks were trained with.
Loss loss_of(const Model& model);

// A copy of a model of one network, with these parameters. It has no held-out score.
Model with_parameters(const Model& model, const Matrix& parameters);

enum class FileKind { model, encog_network, index, clusters, checkpoint, other };

// What a file holds, judged by its first bytes. A table, a pipe and a missing file are all `other`.
FileKind file_kind(const std::filesystem::path& path);

// Loads a model so that a haversine index takes queries in `angles`, as load_index() does.
Model load_model(const std::filesystem::path& path, Angles angles);
// A knn model's radius, which was in degrees if `was_in_degrees`, in the unit of `index`.
std::optional<double> radius_for(const NeighborIndex& index, std::optional<double> radius, bool was_in_degrees);
// A copy for saving, with any haversine index in radians.
Model in_radians(const Model& model);

// Throws if a label is missing, and warns of labels that differ only in their case or their spaces.
void check_labels(const Table& column);

// The values that a classifier's labels stand for, to a caller whose labels have a type. Files keep all labels as text.
enum class LabelType { text, integer, boolean };

// Labels are integers, of any length, or booleans if all are spelled so, unless with_labels() made them text.
LabelType label_type(const Model& model);
// A copy of a classifier with these labels in place of its own, one for one. `are_text` says that "10" is no number.
Model with_labels(const Model& model, std::vector<std::string> labels, bool are_text);

// Predicts with just the model's columns, in its order. `take` gets each block and its first row.
void predict_blocks(const ModelState& model, const Table& features, const PredictOptions& options,
                    const std::function<void(Index, const Predictions&)>& take);
// These take examples from match_examples(). The rows must not outlive the model.
ClassifiedRows classified_rows(const ModelState& model, const Examples& examples, const ProgressCallback& progress);
double merit_of(const ModelState& model, const Examples& examples);  // The accuracy or r2 alone.

}  // namespace tandem
