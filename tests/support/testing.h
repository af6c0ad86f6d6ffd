#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include "tandem/core/error.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// The devices named in TANDEM_TEST_DEVICES, separated by commas, or else all that there are.
// A named device that cannot be opened fails its tests.
std::vector<std::string> test_devices();

// Whether TANDEM_TEST_DEVICES is just "cpu". Tests that cannot do without PoCL are then skipped, and otherwise fail
// where it is missing.
bool tests_only_the_cpu();

// A test body that runs on every device, in float32 and in float64.
class DeviceTest : public testing::TestWithParam<std::tuple<std::string, Dtype>> {
 protected:
  static Device device() { return Device(std::get<0>(GetParam())); }
  static Dtype dtype() { return std::get<1>(GetParam()); }
  static double epsilon() { return dtype() == Dtype::float32 ? 0x1p-23 : 0x1p-52; }

  // On the device under test, in its dtype.
  static Matrix matrix_of(const std::vector<std::vector<double>>& rows);
  static Matrix random_matrix(Index rows, Index cols, std::uint64_t seed);  // Uniform in [-1, 1).
};

// Near a tilted space of three dimensions, in float64 on the CPU.
Matrix correlated_rows(Index rows, Index cols, std::uint64_t seed);

std::string device_test_name(const testing::TestParamInfo<DeviceTest::ParamType>& info);

#define ON_EVERY_DEVICE(Suite)                                                                              \
  class Suite : public DeviceTest {}; /* NOLINT(bugprone-macro-parentheses) */                              \
  INSTANTIATE_TEST_SUITE_P(                                                                                 \
      Devices, Suite,                                                                                       \
      testing::Combine(testing::ValuesIn(test_devices()), testing::Values(Dtype::float32, Dtype::float64)), \
      device_test_name)

// Whether every value is within tolerance * max(1, |expected|).
testing::AssertionResult is_close(const Matrix& actual, const std::vector<double>& expected, double tolerance);

// The same, within tolerance * the largest expected magnitude.
testing::AssertionResult is_close_to_largest(const Matrix& actual, const std::vector<double>& expected,
                                             double tolerance);

// Whether `action` throws a Kind whose message contains `part`.
template <class Kind>
testing::AssertionResult throws(const std::function<void()>& action, std::string_view part) {
  try {
    action();
  } catch (const Kind& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

// The folder of the running program, which holds `tandem` too.
std::filesystem::path program_folder();

// An empty folder that is removed with its contents at the end of its scope.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace tandem
