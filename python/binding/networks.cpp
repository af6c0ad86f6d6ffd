#include <nanobind/stl/tuple.h>

#include "binding.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/images.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem::python {
namespace {

using Shape = std::tuple<Index, Index, Index>;

Shape as_tuple(const ImageShape& shape) { return {shape.height, shape.width, shape.channels}; }

template <class Options>
void bind_minimize(nb::module_& module) {
  module.def(
      "minimize",
      [](NetworkObjective& objective, const Matrix& weights, const Options& options, Stopping stopping,
         NetworkObjective* validation, Watcher& watcher) {
        stopping.validation = validation;
        stopping.progress = watcher.callback();
        return minimize(objective, weights, options, stopping);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
}

void bind_options(nb::module_& module) {
  nb::class_<Stopping>(module, "Stopping")
      .def(nb::init())
      .def_rw("max_iterations", &Stopping::max_iterations)
      .def_rw("target_loss", &Stopping::target_loss)
      .def_rw("max_seconds", &Stopping::max_seconds)
      .def_rw("patience", &Stopping::patience)
      .def_rw("keep_best", &Stopping::keep_best);
  nb::class_<RpropOptions>(module, "RpropOptions")
      .def("__init__",
           [](RpropOptions* self, std::string_view name) { new (self) RpropOptions{parse_rprop_variant(name)}; })
      .def_rw("initial_step", &RpropOptions::initial_step)
      .def_rw("min_step", &RpropOptions::min_step)
      .def_rw("max_step", &RpropOptions::max_step)
      .def_rw("growth", &RpropOptions::growth)
      .def_rw("shrinkage", &RpropOptions::shrinkage);
  nb::class_<SgdOptions>(module, "SgdOptions")
      .def(nb::init())
      .def_rw("learning_rate", &SgdOptions::learning_rate)
      .def_rw("decay", &SgdOptions::decay)
      .def_rw("momentum", &SgdOptions::momentum)
      .def_rw("batch_size", &SgdOptions::batch_size)
      .def_rw("loss_rows", &SgdOptions::loss_rows)
      .def_rw("seed", &SgdOptions::seed);
  nb::class_<AdamOptions>(module, "AdamOptions")
      .def(nb::init())
      .def_rw("learning_rate", &AdamOptions::learning_rate)
      .def_rw("beta1", &AdamOptions::beta1)
      .def_rw("beta2", &AdamOptions::beta2)
      .def_rw("epsilon", &AdamOptions::epsilon)
      .def_rw("batch_size", &AdamOptions::batch_size)
      .def_rw("loss_rows", &AdamOptions::loss_rows)
      .def_rw("seed", &AdamOptions::seed);
  nb::class_<NewtonOptions>(module, "NewtonOptions")
      .def(nb::init())
      .def_rw("curvature_rows", &NewtonOptions::curvature_rows)
      .def_rw("damping", &NewtonOptions::damping)
      .def_rw("damping_drop", &NewtonOptions::damping_drop)
      .def_rw("damping_boost", &NewtonOptions::damping_boost)
      .def_rw("cg_tolerance", &NewtonOptions::cg_tolerance)
      .def_rw("max_cg_steps", &NewtonOptions::max_cg_steps)
      .def_rw("sufficient_decrease", &NewtonOptions::sufficient_decrease)
      .def_rw("seed", &NewtonOptions::seed)
      .def_rw("warm_start", &NewtonOptions::warm_start)
      .def_rw("precondition", &NewtonOptions::precondition)
      .def_rw("gradient_rows", &NewtonOptions::gradient_rows)
      .def_rw("gradient_growth", &NewtonOptions::gradient_growth)
      .def_prop_rw(
          "curvature_form", [](const NewtonOptions& self) { return to_string(self.form); },
          [](NewtonOptions& self, std::string_view name) { self.form = parse_curvature_form(name); });
}

nb::dict as_dict(const Summary& summary) {
  using nb::literals::operator""_a;
  const nb::handle dict(reinterpret_cast<PyObject*>(&PyDict_Type));
  nb::list history;
  for (const Iteration& iteration : summary.history) {
    const nb::object entry = dict("loss"_a = iteration.loss, "seconds"_a = iteration.seconds);
    if (iteration.validation_loss) entry["validation_loss"] = *iteration.validation_loss;
    for (const auto& [name, value] : iteration.details) {
      entry[name.c_str()] = name == "cg_steps" ? nb::cast(static_cast<Index>(value)) : nb::cast(value);
    }
    history.append(entry);
  }
  return nb::borrow<nb::dict>(
      dict("stop_reason"_a = to_string(summary.stop_reason), "message"_a = summary.message,
           "iterations"_a = summary.iterations, "kept_iteration"_a = summary.kept_iteration,
           "initial_loss"_a = summary.initial_loss, "final_loss"_a = summary.final_loss,
           "validation_loss"_a = summary.validation_loss, "seconds"_a = summary.seconds, "history"_a = history,
           "curvature_form"_a = summary.curvature_form ? nb::cast(to_string(*summary.curvature_form)) : nb::none()));
}

}  // namespace

void bind_networks(nb::module_& module) {
  nb::class_<Network>(module, "Network")
      .def(
          "__init__",
          [](Network* self, std::string_view text, const Shape& input, std::string_view dtype, const Device& device) {
            new (self) Network(text, std::make_from_tuple<ImageShape>(input), parse_dtype(dtype), device);
          },
          WithoutGil())
      .def_prop_ro("inputs", &Network::inputs)
      .def_prop_ro("input_shape", [](const Network& network) { return as_tuple(network.input_shape()); })
      .def_prop_ro("takes_images", [](const Network& network) { return !network.image_layers().empty(); })
      .def_prop_ro("outputs", &Network::outputs)
      .def_prop_ro("parameters", [](const Network& network) { return network.parameters(); })
      .def("initialize", &Network::initialize, WithoutGil())
      .def("__call__", &Network::operator(), WithoutGil())
      .def("__str__", [](const Network& network) { return to_string(network); });

  nb::class_<NetworkObjective>(module, "Objective")
      .def(
          "__init__",
          [](NetworkObjective* self, const Network& network, const Matrix& inputs, const Matrix& targets,
             std::string_view loss,
             double l2) { new (self) NetworkObjective(network, inputs, targets, {parse_loss(loss), l2}); },
          WithoutGil())
      .def(
          "value", [](NetworkObjective& objective, const Matrix& weights) { return value_of(objective, weights); },
          WithoutGil())
      .def(
          "gradient",
          [](NetworkObjective& objective, const Matrix& weights) { return gradient_of(objective, weights); },
          WithoutGil())
      .def(
          "set_curvature",
          [](NetworkObjective& objective, const Matrix& weights, std::string_view form) {
            objective.set_curvature(weights, {}, parse_curvature_form(form));
          },
          WithoutGil())
      .def(
          "gauss_newton",
          [](NetworkObjective& objective, const Matrix& direction) {
            return column_sums(objective.gauss_newton(direction));
          },
          WithoutGil())
      .def("jacobian_product", &NetworkObjective::jacobian_product, WithoutGil());

  module.def("read_network_config", [](const std::filesystem::path& path) {
    const NetworkDescription network = read_network_config(path);
    return std::tuple(network.text, as_tuple(network.input));
  });

  nb::class_<Summary>(module, "Summary").def("as_dict", as_dict);
  bind_options(module);
  bind_minimize<RpropOptions>(module);
  bind_minimize<SgdOptions>(module);
  bind_minimize<AdamOptions>(module);
  bind_minimize<NewtonOptions>(module);
}

}  // namespace tandem::python
