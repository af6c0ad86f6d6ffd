#include "support/testing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "core/random.h"

namespace tandem {

std::vector<std::string> test_devices() {
  std::vector<std::string> names;
  if (const char* chosen = std::getenv("TANDEM_TEST_DEVICES")) {
    std::istringstream list(chosen);
    for (std::string name; std::getline(list, name, ',');) names.push_back(name);
  } else {
    for (const Device& device : devices()) names.push_back(to_string(device));
  }
  return names;
}

bool tests_only_the_cpu() {
  const char* const chosen = std::getenv("TANDEM_TEST_DEVICES");
  return chosen != nullptr && std::string_view(chosen) == "cpu";
}

Matrix DeviceTest::matrix_of(const std::vector<std::vector<double>>& rows) {
  const Matrix result(std::ssize(rows), std::ssize(rows.at(0)), dtype(), device());
  result.generate([&](Index row, Index col) { return rows[row].at(col); });
  return result;
}

Matrix DeviceTest::random_matrix(Index rows, Index cols, std::uint64_t seed) {
  Random random(seed);
  const Matrix result(rows, cols, dtype(), device());
  result.generate([&](Index, Index) { return 2 * random.uniform() - 1; });
  return result;
}

Matrix correlated_rows(Index rows, Index cols, std::uint64_t seed) {
  Random random(seed);
  std::array<double, 3> causes{};
  const Matrix result(rows, cols, Dtype::float64);
  result.generate([&](Index, Index col) {
    if (col == 0) causes = {random.normal(), random.normal(), random.normal()};
    const auto phase = static_cast<double>(col);
    return 3 * causes[0] + std::sin(phase) * causes[1] + std::cos(phase) * causes[2] + 0.02 * random.normal();
  });
  return result;
}

std::string device_test_name(const testing::TestParamInfo<DeviceTest::ParamType>& info) {
  std::string name = std::get<0>(info.param);
  std::erase(name, ':');
  return name + "_" + std::string(to_string(std::get<1>(info.param)));
}

testing::AssertionResult is_close(const Matrix& actual, const std::vector<double>& expected, double tolerance) {
  const std::vector<double> values = actual.to_vector<double>();
  if (values.size() != expected.size()) {
    return testing::AssertionFailure() << values.size() << " values instead of " << expected.size();
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool is_same = values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i]));
    const bool is_near = std::isfinite(expected[i]) &&
                         std::abs(values[i] - expected[i]) <= tolerance * std::max(1.0, std::abs(expected[i]));
    if (!is_same && !is_near) {
      return testing::AssertionFailure() << "value " << i << " is " << values[i] << " instead of " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult is_close_to_largest(const Matrix& actual, const std::vector<double>& expected,
                                             double tolerance) {
  const double largest = std::abs(std::ranges::max(expected, {}, [](double value) { return std::abs(value); }));
  const auto scaled = [&](std::vector<double> values) {
    for (double& value : values) value /= largest;
    return values;
  };
  return is_close(Matrix(1, actual.size(), scaled(actual.to_vector<double>())), scaled(expected), tolerance);
}

std::filesystem::path program_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "tandem-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw FileError("cannot make " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace tandem
