// A run as named arrays, from which it can be resumed.

#include <cmath>

#include "core/fail.h"
#include "matrix/access.h"
#include "optim/run.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

constexpr std::string_view detail_prefix = "detail ";  // Then a letter that keeps the order, and the name.

const Matrix& saved_array(const SolverState& saved, const std::string& name, Dtype dtype, Index cols) {
  const auto found = saved.find(name);
  if (found == saved.end() || found->second.dtype() != dtype || (cols > 0 && found->second.cols() != cols)) {
    fail<DataError>("the checkpoint is of another solver or problem: its '{}' does not fit", name);
  }
  return found->second;
}

}  // namespace

Matrix copy_on_host(const Matrix& matrix) { return matrix.device().is_cpu() ? matrix.clone() : on_host(matrix); }

Run::Numbers Run::kept_numbers() const {
  if (!stopping_.checkpoint) return {};
  Numbers numbers;
  for (const auto& [name, place] : numbers_) {
    numbers[name] = std::visit([](auto* value) { return static_cast<double>(*value); }, place);
  }
  return numbers;
}

void Run::save(const Numbers& numbers) {
  if (!stopping_.checkpoint) return;
  SolverState saved = {{"status", copy_on_host(state_.statuses.row(0))}};
  for (const auto& [name, array] : arrays_) saved[name] = copy_on_host(*array);
  for (const auto& [name, value] : numbers) saved[name] = Matrix(1, 1, std::vector{value});
  const auto column = [&](const std::string& name, const std::function<double(const Iteration&)>& value) {
    (saved[name] = Matrix(std::ssize(judged_), 1, Dtype::float64)).generate([&](Index i, Index) {
      return value(judged_[i]);
    });
  };
  column("losses", [](const Iteration& state) { return state.loss; });
  column("validation_losses", [](const Iteration& state) { return state.validation_loss.value_or(0); });
  column("seconds", [](const Iteration& state) { return state.seconds; });
  for (std::size_t i = 0; i < judged_[0].details.size(); ++i) {
    column(fmt::format("{}{:c}{}", detail_prefix, 'a' + i, judged_[0].details[i].first),
           [&](const Iteration& state) { return i < state.details.size() ? state.details[i].second : 0; });
  }
  stopping_.checkpoint(saved);
  last_save_ = seconds();
}

bool Run::resume() {
  if (stopping_.resume == nullptr) return false;
  const SolverState& saved = *stopping_.resume;
  for (const auto& [name, array] : arrays_) {
    const bool is_list = array->dtype() == Dtype::int64 && name.ends_with("sample");  // These grow.
    const Matrix& values = saved_array(saved, name, array->dtype(), is_list ? 0 : array->cols());
    if (is_list) *array = array->create(1, values.cols());
    array->copy_from(values.reshape(array->rows(), array->cols()));
  }
  for (const auto& [name, place] : numbers_) {
    // A checkpoint may be older than a flag, which then stays as it starts.
    if (std::holds_alternative<bool*>(place) && !saved.contains(name)) continue;
    const double value = saved_array(saved, name, Dtype::float64, 1).at(0, 0);
    std::visit(
        [&]<class T>(T* to) {
          if (std::is_integral_v<T> && !(value >= 0 && value < 0x1p53))
            fail<DataError>("the checkpoint's '{}' is no count", name);
          *to = static_cast<T>(value);
        },
        place);
  }
  const Matrix status = saved_array(saved, "status", Dtype::int64, words_per_status).row(0);
  gather_rows(status, Matrix(1, state_.statuses.rows(), std::vector<Index>(state_.statuses.rows())), state_.statuses);

  const auto column = [&](const std::string& name) {
    return saved_array(saved, name, Dtype::float64, 1).reshape(status.at<Index>(0, 0), 1).to_vector<double>();
  };
  const std::vector<double> losses = column("losses");
  const std::vector<double> validation_losses = column("validation_losses");
  const std::vector<double> times = column("seconds");
  if (const auto best = status.at<Index>(0, 1); best < 0 || best >= std::ssize(losses)) {
    fail<DataError>("the checkpoint's best iteration is not among its iterations");
  }
  for (std::size_t i = 0; i < losses.size(); ++i) {
    judged_.push_back({losses[i], state_.patience > 0 ? std::optional(validation_losses[i]) : std::nullopt, times[i]});
  }
  for (const auto& [name, array] : saved) {
    if (!name.starts_with(detail_prefix) || name.size() == detail_prefix.size()) continue;
    const std::vector<double> values = column(name);
    for (std::size_t i = 0; i + 1 < values.size(); ++i) {
      judged_[i].details.emplace_back(name.substr(detail_prefix.size() + 1), values[i]);
    }
  }
  earlier_seconds_ = last_look_ = last_save_ = times.back();
  look();
  return true;
}

}  // namespace tandem
