#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include "binding.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem::python {
namespace {

using SolverOptions = std::variant<RpropOptions, ManhattanOptions, QuickpropOptions, BackpropOptions, SgdOptions,
                                   AdamOptions, NewtonOptions, LbfgsOptions, LmOptions>;

// A Python function as an objective on the CPU. The solver must hold the GIL.
class FunctionObjective final : public LeastSquaresObjective {
 public:
  FunctionObjective(nb::object function, Index residuals) : function_(std::move(function)), residuals_(residuals) {}

  Evaluation evaluate(const Matrix& weights) override {
    const auto [loss, gradient] = nb::cast<std::pair<Matrix, Matrix>>(function_.attr("evaluate")(weights.clone()));
    return {loss, gradient};
  }
  Index factor_rows() const override { return residuals_; }
  void factor(const Matrix& weights, Index first, const Matrix& block) override {
    block.copy_from(nb::cast<Matrix>(function_.attr("factor")(weights.clone(), first, block.rows())));
  }

 private:
  nb::object function_;
  Index residuals_;
};

template <class Problem>
Summary run_solver(Problem& objective, const Matrix& weights, const SolverOptions& solver, Stopping stopping,
                   Watcher& watcher) {
  stopping.progress = watcher.callback();
  stopping.callback = watcher.iteration_callback();
  return std::visit(
      [&](const auto& options) -> Summary {
        if constexpr (requires { minimize(objective, weights, options, stopping); }) {
          return minimize(objective, weights, options, stopping);
        } else {
          throw OptionError("sgd, adam and newton draw samples of rows, which a function does not have");
        }
      },
      solver);
}

nb::dict as_dict(const Iteration& iteration) {
  nb::dict entry;
  entry["loss"] = iteration.loss;
  entry["seconds"] = iteration.seconds;
  if (iteration.validation_loss) entry["validation_loss"] = *iteration.validation_loss;
  for (const auto& [name, value] : iteration.details) {
    const bool is_count = name == "cg_steps" || name == "trials" || name == "evaluations";
    entry[name.c_str()] = is_count ? nb::cast(static_cast<Index>(value)) : nb::cast(value);
  }
  return entry;
}

nb::object summary_as_dict(const Summary& summary) {
  using nb::literals::operator""_a;
  nb::list history;
  for (const Iteration& iteration : summary.history) history.append(as_dict(iteration));
  return nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(
      "stop_reason"_a = to_string(summary.stop_reason), "message"_a = summary.message,
      "iterations"_a = summary.iterations, "kept_iteration"_a = summary.kept_iteration,
      "initial_loss"_a = summary.initial_loss, "final_loss"_a = summary.final_loss,
      "validation_loss"_a = summary.validation_loss, "seconds"_a = summary.seconds, "history"_a = history,
      "curvature_form"_a = summary.curvature_form ? nb::cast(to_string(*summary.curvature_form)) : nb::none(),
      "l2"_a = summary.l2, "effective_parameters"_a = summary.effective_parameters,
      "verdict"_a = to_string(summary.verdict));
}

void bind_options(nb::module_& module) {
  nb::class_<Stopping>(module, "Stopping")
      .def(nb::init())
      .def_rw("max_iterations", &Stopping::max_iterations)
      .def_rw("target_loss", &Stopping::target_loss)
      .def_rw("max_seconds", &Stopping::max_seconds)
      .def_rw("patience", &Stopping::patience)
      .def_rw("keep_best", &Stopping::keep_best)
      .def_rw("stagnation", &Stopping::stagnation)
      .def_rw("tolerance", &Stopping::tolerance);
  nb::class_<ManhattanOptions>(module, "ManhattanOptions").def(nb::init()).def_rw("step", &ManhattanOptions::step);
  nb::class_<BackpropOptions>(module, "BackpropOptions")
      .def(nb::init())
      .def_rw("learning_rate", &BackpropOptions::learning_rate)
      .def_rw("momentum", &BackpropOptions::momentum);
  nb::class_<QuickpropOptions>(module, "QuickpropOptions")
      .def(nb::init())
      .def_rw("learning_rate", &QuickpropOptions::learning_rate)
      .def_rw("max_growth", &QuickpropOptions::max_growth)
      .def_rw("decay", &QuickpropOptions::decay);
  nb::class_<LbfgsOptions>(module, "LbfgsOptions")
      .def(nb::init())
      .def_rw("memory", &LbfgsOptions::memory)
      .def_rw("sufficient_decrease", &LbfgsOptions::sufficient_decrease)
      .def_rw("flattening", &LbfgsOptions::flattening)
      .def_rw("gradient_tolerance", &LbfgsOptions::gradient_tolerance)
      .def_rw("max_evaluations", &LbfgsOptions::max_evaluations);
  nb::class_<LmOptions>(module, "LmOptions")
      .def(nb::init())
      .def_rw("damping", &LmOptions::damping)
      .def_rw("damping_drop", &LmOptions::damping_drop)
      .def_rw("damping_boost", &LmOptions::damping_boost)
      .def_rw("bayesian", &LmOptions::bayesian);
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
      .def_rw("seed", &SgdOptions::seed)
      .def_rw("shuffle", &SgdOptions::shuffle)
      .def_rw("nesterov", &SgdOptions::nesterov)
      .def_rw("power", &SgdOptions::power)
      .def_prop_rw(
          "schedule", [](const SgdOptions& self) { return to_string(self.schedule); },
          [](SgdOptions& self, std::string_view name) { self.schedule = parse_rate_schedule(name); });
  nb::class_<AdamOptions>(module, "AdamOptions")
      .def(nb::init())
      .def_rw("learning_rate", &AdamOptions::learning_rate)
      .def_rw("beta1", &AdamOptions::beta1)
      .def_rw("beta2", &AdamOptions::beta2)
      .def_rw("epsilon", &AdamOptions::epsilon)
      .def_rw("anneal", &AdamOptions::anneal)
      .def_rw("batch_size", &AdamOptions::batch_size)
      .def_rw("loss_rows", &AdamOptions::loss_rows)
      .def_rw("seed", &AdamOptions::seed)
      .def_rw("shuffle", &AdamOptions::shuffle);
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
      .def_rw("gradient_rows", &NewtonOptions::gradient_rows)
      .def_rw("gradient_growth", &NewtonOptions::gradient_growth)
      .def_prop_rw(
          "curvature_form", [](const NewtonOptions& self) { return to_string(self.form); },
          [](NewtonOptions& self, std::string_view name) { self.form = parse_curvature_form(name); });
}

}  // namespace

std::function<bool(Index, const Iteration&)> Watcher::iteration_callback() {
  if (on_iteration.is_none()) return nullptr;
  return [this](Index done, const Iteration& state) {
    const nb::gil_scoped_acquire gil;
    try {
      const nb::dict entry = as_dict(state);
      entry["iteration"] = done;
      return nb::cast<bool>(on_iteration(entry));
    } catch (const nb::python_error& error) {
      raised = nb::borrow(error.value());
      return false;
    }
  };
}

void bind_solvers(nb::module_& module) {
  nb::class_<Summary>(module, "Summary").def("as_dict", summary_as_dict);
  bind_options(module);
  module.def(
      "minimize",
      [](NetworkObjective& objective, const Matrix& weights, const SolverOptions& solver, Stopping stopping,
         NetworkObjective* validation, Watcher& watcher) {
        stopping.validation = validation;
        return run_solver(objective, weights, solver, std::move(stopping), watcher);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
  module.def("minimize_function", [](nb::object function, Index residuals, const Matrix& weights,
                                     const SolverOptions& solver, const Stopping& stopping, Watcher& watcher) {
    FunctionObjective objective(std::move(function), residuals);
    return run_solver(objective, weights, solver, stopping, watcher);
  });
}

}  // namespace tandem::python
