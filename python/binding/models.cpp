#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "binding.h"
#include "tandem/model/export.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/train.h"

namespace tandem::python {
namespace {

// A setter for an enumerated option, which Python gives by the name of its value.
template <class Value>
auto by_name(std::optional<Value> TrainOptions::* field, Value (*parse)(std::string_view)) {
  return [=](TrainOptions& options, std::string_view name) { options.*field = parse(name); };
}

// Binds `predict` and `train` for features of this type.
template <class Data>
void bind_predict_and_train(nb::module_& module, nb::class_<Model>& model) {
  model.def(
      "predict",
      [](const Model& self, const Data& data, bool probabilities, Watcher& watcher) {
        const Predictions found = self.predict(data, {probabilities, watcher.callback()});
        return probabilities ? found.probabilities : found.values;
      },
      WithoutGil());
  module.def(
      "train",
      [](const Data& features, const Table& targets, TrainOptions options, Watcher& watcher) {
        options.progress = watcher.callback();
        options.callback = watcher.iteration_callback();
        if constexpr (std::is_same_v<Data, Table>) {
          return train({features, targets}, options);
        } else {
          return train(features, targets, options);
        }
      },
      WithoutGil());
}

void bind_training(nb::module_& module) {
  nb::class_<TrainOptions>(module, "TrainOptions")
      .def(nb::init())
      .def("set_task", by_name(&TrainOptions::task, parse_task))
      .def("set_scale", by_name(&TrainOptions::scale, parse_scale))
      .def("set_activation", by_name(&TrainOptions::activation, parse_activation))
      .def("set_loss", by_name(&TrainOptions::loss, parse_loss))
      .def("set_images",
           [](TrainOptions& self, Index height, Index width, Index channels, std::string_view order) {
             self.shape = {height, width, channels};
             self.pixel_order = parse_pixel_order(order);
           })
      .def("set_initializer", by_name(&TrainOptions::initializer, parse_initializer))
      .def("set_missing", [](TrainOptions& self, std::string_view name) { self.missing = parse_missing(name); })
      .def("set_effort", [](TrainOptions& self, std::string_view name) { self.effort = parse_effort(name); })
      .def("ask_for_simplenn", ask_for_simplenn)
      .def_prop_ro("implied_solver", implied_solver)
      .def_prop_rw(
          "schedule",
          [](const TrainOptions& self) {
            return self.schedule ? std::optional(to_string(*self.schedule)) : std::nullopt;
          },
          by_name(&TrainOptions::schedule, parse_rate_schedule))
      .def_rw("shuffle", &TrainOptions::shuffle)
      .def_rw("nesterov", &TrainOptions::nesterov)
      .def_rw("power", &TrainOptions::power)
      .def_rw("beta1", &TrainOptions::beta1)
      .def_rw("beta2", &TrainOptions::beta2)
      .def_rw("epsilon", &TrainOptions::epsilon)
      .def_rw("max_evaluations", &TrainOptions::max_evaluations)
      .def_rw("tolerance", &TrainOptions::tolerance)
      .def_rw("scores_validation", &TrainOptions::scores_validation)
      .def_rw("anneal", &TrainOptions::anneal)
      .def_rw("bayesian", &TrainOptions::bayesian)
      .def_rw("huber_delta", &TrainOptions::huber_delta)
      .def_rw("row_weights", &TrainOptions::row_weights)
      .def_rw("gradients", &TrainOptions::gradients)
      .def_rw("class_weights", &TrainOptions::class_weights)
      .def_rw("balances_classes", &TrainOptions::balances_classes)
      .def_rw("categorical", &TrainOptions::categorical)
      .def_rw("labels_from", &TrainOptions::labels_from)
      .def_rw("ensemble", &TrainOptions::ensemble)
      .def_rw("restarts", &TrainOptions::restarts)
      .def_rw("start", &TrainOptions::start)
      .def_rw("memory", &TrainOptions::memory)
      .def_rw("is_partial", &TrainOptions::is_partial)
      .def_rw("checkpoint", &TrainOptions::checkpoint)
      .def_rw("resume", &TrainOptions::resume)
      .def_rw("shift", &TrainOptions::shift)
      .def_rw("flip", &TrainOptions::flip)
      .def_rw("allows_tf32", &TrainOptions::allows_tf32)
      .def_rw("c", &TrainOptions::c)
      .def_rw("penalty_rows", &TrainOptions::penalty_rows)
      .def_rw("newton", &TrainOptions::newton)
      .def_rw("momentum", &TrainOptions::momentum, nb::arg().none())
      .def_rw("decay", &TrainOptions::decay, nb::arg().none())
      .def_rw("hidden", &TrainOptions::hidden)
      .def_rw("net", &TrainOptions::net)
      .def_rw("l2", &TrainOptions::l2)
      .def_rw("solver", &TrainOptions::solver)
      .def_rw("learning_rate", &TrainOptions::learning_rate)
      .def_rw("batch_size", &TrainOptions::batch_size)
      .def_rw("iterations", &TrainOptions::iterations)
      .def_rw("max_seconds", &TrainOptions::max_seconds)
      .def_rw("validation_fraction", &TrainOptions::validation_fraction)
      .def_rw("target_loss", &TrainOptions::target_loss)
      .def_rw("stagnation", &TrainOptions::stagnation)
      .def_rw("checkpoint_seconds", &TrainOptions::checkpoint_seconds)
      .def("set_validation",
           [](TrainOptions& self, const Table& features, const Table& targets) {
             self.validation = {features, targets};
             self.validation_fraction.reset();
           })
      .def_rw("patience", &TrainOptions::patience)
      .def_rw("compute", &TrainOptions::compute)
      .def_rw("seed", &TrainOptions::seed);
  nb::class_<Candidate>(module, "Candidate")
      .def_ro("name", &Candidate::name)
      .def_ro("score", &Candidate::score)
      .def_ro("share", &Candidate::share);
  nb::class_<ImageTraining>(module, "ImageTraining")
      .def_ro("shift", &ImageTraining::shift)
      .def_ro("flip", &ImageTraining::flip)
      .def_ro("tf32", &ImageTraining::tf32);
  nb::class_<Training>(module, "Training")
      .def_ro("rows", &Training::rows)
      .def_ro("images", &Training::images)
      .def_ro("candidates", &Training::candidates)
      .def_ro("model", &Training::model)
      .def_ro("solver", &Training::solver)
      .def_ro("summary", &Training::summary)
      .def_ro("l2", &Training::l2)
      .def_ro("memory", &Training::memory)
      .def_ro("dropped_rows", &Training::dropped_rows)
      .def_ro("filled_cells", &Training::filled_cells);
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::enum_<LabelType>(module, "LabelType")
      .value("text", LabelType::text)
      .value("integer", LabelType::integer)
      .value("boolean", LabelType::boolean);
  nb::class_<HeldOutScore>(module, "HeldOutScore")
      .def_ro("score", &HeldOutScore::score)
      .def_ro("constant", &HeldOutScore::constant)
      .def_ro("linear", &HeldOutScore::linear);
  nb::class_<Intervals>(module, "Intervals")
      .def_ro("values", &Intervals::values)
      .def_ro("deviations", &Intervals::deviations)
      .def_ro("low", &Intervals::low)
      .def_ro("high", &Intervals::high);
  nb::class_<Scaling>(module, "Scaling")
      .def_prop_ro("scale", [](const Scaling& self) { return to_string(self.scale); })
      .def_ro("offsets", &Scaling::offsets)
      .def_ro("divisors", &Scaling::divisors)
      .def_ro("log_floors", &Scaling::log_floors);
  nb::class_<Model> model(module, "Model");
  model
      .def_static(
          "load", [](const std::filesystem::path& path) { return load_model(path, Angles::radians); }, WithoutGil())
      .def("save", &Model::save, WithoutGil())
      .def(
          "export",
          [](const Model& self, const std::filesystem::path& path, bool float64) {
            return export_model(self, path, {float64});
          },
          WithoutGil())
      .def_prop_ro("task", [](const Model& self) { return to_string(self.task()); })
      .def_prop_ro("feature_names", [](const Model& self) { return self.features().names; })
      .def_prop_ro("pixel_order", [](const Model& self) { return to_string(self.pixel_order()); })
      .def_prop_ro("labels", &Model::labels)
      .def_prop_ro("label_type", [](const Model& self) { return label_type(self); })
      .def("with_labels", with_labels)
      .def("with_parameters", with_parameters)
      .def_prop_ro("is_multilabel", &Model::is_multilabel)
      .def_prop_ro("network",
                   [](const Model& self) {
                     const std::vector<double> shares = self.shares();
                     return self.members()[std::ranges::max_element(shares) - shares.begin()];
                   })
      .def_prop_ro("loss", [](const Model& self) { return to_string(loss_of(self)); })
      .def_prop_ro("scaling", [](const Model& self) { return self.scaling(); })
      .def_prop_ro("target_scaling", [](const Model& self) { return preprocessor_of(self).target_scaling; })
      .def_prop_ro("has_categories",
                   [](const Model& self) { return !preprocessor_of(self).encoding.categories.empty(); })
      .def_prop_ro("held_out", [](const Model& self) { return self.held_out(); })
      .def_prop_ro("members", [](const Model& self) { return self.members().size(); })
      .def_prop_ro("feature_count", [](const Model& self) { return self.features().positions.size(); })
      .def("intervals", &Model::intervals, WithoutGil())
      .def("outside", &Model::outside, WithoutGil())
      .def("spread", &Model::spread, WithoutGil())
      .def("derivatives", &Model::derivatives, WithoutGil())
      .def(
          "importances",
          [](const Model& self, const Table& features, const Table& targets, Index repeats, std::uint64_t seed,
             Watcher& watcher) {
            std::vector<std::tuple<Index, double>> ranking;
            for (const Importance& found : self.importances({features, targets}, {repeats, seed, watcher.callback()}))
              ranking.emplace_back(found.feature, found.mean);
            return ranking;
          },
          WithoutGil())
      .def_prop_ro("method", [](const Model& self) { return to_string(self.method()); })
      .def_prop_ro("target_names", [](const Model& self) { return self.targets().names; })
      .def("neighbors",
           [](const Model& self) {
             const auto& [index, targets, k, weights, radius] = self.neighbors();
             return std::tuple(SavedIndex{index, preprocessor_of(self)}, targets, k, to_string(weights), radius);
           })
      .def_prop_ro("fills_missing", &Model::fills_missing)
      .def("with_missing",
           [](const Model& self, std::string_view name) { return self.with_missing(parse_missing(name)); })
      .def("label_positions", &Model::label_positions)
      .def("to", &Model::to, WithoutGil())
      .def("__getstate__", [](const Model& self) { return as_bytes(self.to_bytes()); })
      .def("__setstate__", [](Model* self, const nb::bytes& bytes) {
        new (self) Model(Model::from_bytes({bytes.c_str(), bytes.size()}));
      });

  module.def(
      "neighbor_model",
      [](const SavedIndex& saved, const Table& targets, std::string_view task, Index k, std::string_view weights,
         std::optional<double> radius) {
        return neighbor_model(saved, targets, parse_task(task), k, parse_weights(weights), radius);
      },
      nb::arg("saved"), nb::arg("targets"), nb::arg("task"), nb::arg("k"), nb::arg("weights"), nb::arg("radius").none(),
      WithoutGil());
  module.def("check_labels", check_labels, WithoutGil());
  bind_training(module);
  bind_predict_and_train<Table>(module, model);
  bind_predict_and_train<Matrix>(module, model);
}

}  // namespace tandem::python
