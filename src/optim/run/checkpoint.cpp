// SolverRun's checkpoints and warm starts. The arrays' names are stored in files, so they must not change.

#include "core/dispatch.h"
#include "optim/numerics.h"
#include "optim/run.h"

namespace tandem {
namespace {

constexpr std::string_view detail_prefix = "detail ";  // Followed by a letter that keeps the order, and the name.

const Matrix& saved_array(const SolverState& saved, const std::string& name, Dtype dtype, Index cols) {
  const auto found = saved.find(name);
  if (found == saved.end() || found->second.dtype() != dtype || (cols > 0 && found->second.cols() != cols)) {
    fail<DataError>("the checkpoint is of another solver or problem: its '{}' does not fit", name);
  }
  return found->second;
}

std::vector<double> problem_of(const Matrix& weights) {
  return {static_cast<double>(weights.cols()), static_cast<double>(size_of(weights.dtype()))};
}

}  // namespace

SolverRun::Numbers SolverRun::checkpoint_numbers() const {
  if (!stopping_.checkpoint) return {};
  Numbers numbers;
  for (const auto& [name, place] : numbers_) {
    numbers[name] = std::visit([](auto* value) { return static_cast<double>(*value); }, place);
  }
  if (loss_scale_ != nullptr && *loss_scale_ != 1) numbers["unit"] = *loss_scale_;
  return numbers;
}

bool SolverRun::carry_over(const std::string& name, Matrix& array) {
  carried_[name] = &array;
  if (stopping_.carried == nullptr || !stopping_.carried->contains(name)) return false;
  // A solver's variables belong together, so none is taken from a run on other weights.
  const auto problem = stopping_.carried->find("problem");
  if (problem == stopping_.carried->end() || problem->second.to_vector<double>() != problem_of(state_.weights)) {
    return false;
  }
  const Matrix& values = stopping_.carried->at(name);
  if (values.dtype() != array.dtype() || values.rows() != array.rows() || values.cols() != array.cols()) return false;
  array.copy_from(values);
  return true;
}

bool SolverRun::carry_over(const std::string& name, double& number) {
  Matrix value(1, 1, std::vector{number});
  const bool was_there = carry_over(name, value);
  number = value.at(0, 0);
  carried_[name] = &number;
  return was_there;
}

void SolverRun::store_carried() const {
  if (stopping_.carried == nullptr) return;
  SolverState state = {{"problem", Matrix(1, 2, problem_of(state_.weights))}};
  for (const auto& [name, place] : carried_) {
    const auto* const array = std::get_if<Matrix*>(&place);
    state[name] = array != nullptr ? copy_on_host(**array) : Matrix(1, 1, std::vector{*std::get<double*>(place)});
  }
  *stopping_.carried = std::move(state);
}

void SolverRun::write_checkpoint(const Numbers& numbers) {
  if (!stopping_.checkpoint) return;
  SolverState saved = {{"status", copy_on_host(state_.statuses.row(0))}};
  for (const auto& [name, array] : arrays_) saved[name] = copy_on_host(*array);
  for (const auto& [name, value] : numbers) saved[name] = Matrix(1, 1, std::vector{value});
  const auto column = [&](const std::string& name, const std::function<double(const Iteration&)>& value) {
    (saved[name] = Matrix(std::ssize(history_), 1, Dtype::float64)).generate([&](Index i, Index) {
      return value(history_[i]);
    });
  };
  column("losses", [](const Iteration& state) { return state.loss; });
  column("validation_losses", [](const Iteration& state) { return state.validation_loss.value_or(0); });
  column("seconds", [](const Iteration& state) { return state.seconds; });
  for (std::size_t i = 0; i < history_[0].details.size(); ++i) {
    column(fmt::format("{}{:c}{}", detail_prefix, 'a' + i, history_[0].details[i].first),
           [&](const Iteration& state) { return i < state.details.size() ? state.details[i].second : 0; });
  }
  stopping_.checkpoint(saved);
  last_save_ = seconds();
}

// Lets a run that ended at its iteration limit resume under a higher one.
void SolverRun::lift_iteration_limit(const Matrix& words, bool checks_before_update) {
  with_real_type(state_.weights.dtype(), [&]<class T>() {
    auto& status = status_in<T>(words);
    if (status.stop != HostRules::ITERATION_LIMIT || status.checks > stopping_.max_iterations) return;
    status.stop = HostRules::RUNNING;
    if (checks_before_update) {  // The last tick left out its update, so it is taken again.
      history_.pop_back();
      ticks_done_ = static_cast<double>(--status.checks);
      if (!history_.empty()) status.loss = static_cast<T>(history_.back().loss);
    }
  });
}

bool SolverRun::resume(bool checks_before_update) {
  if (stopping_.resume == nullptr) return false;
  const SolverState& saved = *stopping_.resume;
  const auto number = [&](const std::string& name) { return saved_array(saved, name, Dtype::float64, 1).at(0, 0); };
  for (const auto& [name, array] : arrays_) {
    const bool is_list = array->dtype() == Dtype::int64 && name.ends_with("sample");  // Samples grow in a run.
    const Matrix& values = saved_array(saved, name, array->dtype(), is_list ? 0 : array->cols());
    if (is_list) *array = array->create(1, values.cols());
    array->copy_from(values.reshape(array->rows(), array->cols()));
  }
  for (const auto& [name, place] : numbers_) {
    // A checkpoint from an earlier version may lack a flag, which then keeps its initial value.
    if (std::holds_alternative<bool*>(place) && !saved.contains(name)) continue;
    const double value = number(name);
    std::visit(
        [&]<class T>(T* to) {
          if (std::is_integral_v<T> && !(value >= 0 && value < 0x1p53))
            fail<DataError>("the checkpoint's '{}' is no count", name);
          *to = static_cast<T>(value);
        },
        place);
  }
  if (loss_scale_ != nullptr) *loss_scale_ = saved.contains("unit") ? number("unit") : 1;
  const Matrix status = saved_array(saved, "status", Dtype::int64, HostRules::WORDS_PER_STATUS).row(0).clone();
  const std::pair<Index, Index> checks_and_best = with_real_type(state_.weights.dtype(), [&]<class T>() {
    return std::pair{status_in<T>(status).checks, status_in<T>(status).best_iteration};
  });

  const auto column = [&](const std::string& name) {
    return saved_array(saved, name, Dtype::float64, 1).reshape(checks_and_best.first, 1).to_vector<double>();
  };
  const std::vector<double> losses = column("losses");
  const std::vector<double> validation_losses = column("validation_losses");
  const std::vector<double> times = column("seconds");
  if (const Index best = checks_and_best.second; best < 0 || best >= std::ssize(losses)) {
    fail<DataError>("the checkpoint's best iteration is not among its iterations");
  }
  for (std::size_t i = 0; i < losses.size(); ++i) {
    history_.push_back(
        {losses[i], state_.limits.patience > 0 ? std::optional(validation_losses[i]) : std::nullopt, times[i]});
  }
  for (const auto& [name, array] : saved) {
    if (!name.starts_with(detail_prefix) || name.size() == detail_prefix.size()) continue;
    const std::vector<double> values = column(name);
    for (std::size_t i = 0; i + 1 < values.size(); ++i) {
      history_[i].details.emplace_back(name.substr(detail_prefix.size() + 1), values[i]);
    }
  }
  lift_iteration_limit(status, checks_before_update);
  gather_rows(status, Matrix(1, state_.statuses.rows(), std::vector<Index>(state_.statuses.rows())), state_.statuses);
  earlier_seconds_ = last_poll_ = last_save_ = times.back();
  poll();
  return true;
}

}  // namespace tandem
