#include "output/training_log.h"

#include <cmath>

#include "tandem/io/result.h"

namespace tandem::cli {

void write_training_log(const std::filesystem::path& path, const Training& training) {
  std::vector<Iteration> states = training.summary.history;
  states.push_back(training.summary.last);
  std::vector<ResultPart> parts;
  std::vector<Matrix> columns;
  const auto add = [&](const std::string& name, const std::function<double(Index)>& value) {
    parts.push_back({name});
    columns.emplace_back(std::ssize(states), 1, Dtype::float64).generate([&](Index row, Index) { return value(row); });
  };
  add("iteration", [](Index i) { return static_cast<double>(i); });
  columns[0] = columns[0].to(Dtype::int64);
  add("seconds", [&](Index i) { return states[i].seconds; });
  add("loss", [&](Index i) { return states[i].loss; });
  if (training.validates_by_accuracy) {
    add("validation_accuracy", [&](Index i) { return 1 - states[i].validation_loss.value_or(0); });
  } else if (training.validation_rows > 0) {
    add("validation_loss", [&](Index i) { return states[i].validation_loss.value_or(0); });
  }
  for (std::size_t field = 0; field < states[0].details.size(); ++field) {
    add(states[0].details[field].first,
        [&](Index i) { return i == 0 ? HUGE_VAL : states[i - 1].details[field].second; });
  }
  const std::unique_ptr<ResultWriter> writer = create_result(path, std::ssize(states), parts);
  writer->write(0, columns);
  writer->commit();
}

}  // namespace tandem::cli
