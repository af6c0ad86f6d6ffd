#include "model/train/surrogate/samples.h"

#include <cmath>

#include "tandem/matrix/operations.h"

namespace tandem {

Samples Samples::slice(Index begin, Index end) const {
  return {inputs.slice(begin, end),
          targets.slice(begin, end),
          slopes.empty() ? slopes : slopes.slice(begin, end),
          {weights.begin() + begin, weights.begin() + end}};
}

Samples Samples::select_rows(const std::vector<Index>& rows) const {
  const Matrix list(1, std::ssize(rows), rows);
  const auto selected = [&](const Matrix& all) {
    Matrix some = all.create(list.cols());
    if (!some.empty()) gather_rows(all, list, some);
    return some;
  };
  Samples chosen{selected(inputs), selected(targets), slopes.empty() ? slopes : selected(slopes), {}};
  for (const Index row : rows) chosen.weights.push_back(weights[row]);
  return chosen;
}

Samples Samples::without_rows(Index begin, Index end) const {
  std::vector<Index> others;
  for (Index row = 0; row < rows(); ++row) {
    if (row < begin || row >= end) others.push_back(row);
  }
  return select_rows(others);
}

Samples Samples::mixed(const Matrix& mix) const {
  const std::span<const double> factors = mix.values<double>();
  // Unlike a matrix product, this keeps an unknown derivative from the targets that do not depend on it.
  const auto times_mix = [&](const Matrix& values) {
    const std::span<const double> from = values.values<double>();
    std::vector<double> to(values.size() / mix.rows() * mix.cols());
    for (Index at = 0; at < values.size(); ++at) {
      for (Index col = 0; col < mix.cols(); ++col) {
        const double factor = factors[at % mix.rows() * mix.cols() + col];
        to[at / mix.rows() * mix.cols() + col] += factor == 0 ? 0 : factor * from[at];
      }
    }
    return Matrix(rows(), values.cols() / mix.rows() * mix.cols(), to);
  };
  return {inputs, times_mix(targets), slopes.empty() ? slopes : times_mix(slopes), weights};
}

Observations::Observations(const Samples& samples)
    : factors(samples.rows() * samples.orders(), 1, Dtype::float64),
      values(factors.create({}, samples.targets.cols())) {
  const Index orders = samples.orders(), width = values.cols();
  const auto numbers = [&](Index row, Index order) {
    return order == 0 ? samples.targets.values<double>().subspan(row * width, width)
                      : samples.slopes.values<double>().subspan((row * (orders - 1) + order - 1) * width, width);
  };
  std::vector<double> squares(orders);
  for (Index at = 0; at < values.rows(); ++at) {
    for (const double number : numbers(at / orders, at % orders))
      squares[at % orders] += std::isnan(number) ? 0 : number * number;
  }
  for (Index at = 0; at < values.rows(); ++at) {
    const std::span<const double> own = numbers(at / orders, at % orders);
    const bool is_known = std::ranges::none_of(own, [](double number) { return std::isnan(number); });
    // Steep derivatives must not drown the values.
    const double steepness =
        squares[at % orders] > squares[0] && squares[0] > 0 ? squares[at % orders] / squares[0] : 1;
    const double factor = is_known ? std::sqrt(samples.weights[at / orders] / steepness) : 0;
    factors.values<double>()[at] = factor;
    for (Index col = 0; col < width; ++col)
      values.values<double>()[at * width + col] = is_known ? factor * own[col] : 0;
  }
}

Matrix Fit::operator()(const Matrix& inputs) const {
  Matrix sum = terms.front()(inputs);
  for (const Network& term : std::span(terms).subspan(1)) add(sum, term(inputs), sum);
  return sum;
}

double typical_error(const Matrix& outputs, const Samples& samples) {
  const std::span<const double> targets = samples.targets.values<double>();
  double total = 0, sizes = 0, squares = 0;
  for (Index at = 0; const double output : outputs.values<double>()) {
    const double weight = samples.weights[at / outputs.cols()], error = output - targets[at];
    total += weight;
    sizes += weight * std::abs(error);
    squares += weight * error * error;
    ++at;
  }
  const double error = std::sqrt(sizes / total * std::sqrt(squares / total));
  return std::isfinite(error) ? error : HUGE_VAL;
}

double error_ratio(const Fit& challenger, const Fit& holder, const Samples& scored) {
  const Index rows = std::min(challenger.held_outputs.rows(), holder.held_outputs.rows());
  return typical_error(challenger.held_outputs.slice(0, rows), scored) /
         typical_error(holder.held_outputs.slice(0, rows), scored);
}

}  // namespace tandem
