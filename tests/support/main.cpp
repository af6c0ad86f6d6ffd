// The tests' program. Besides GoogleTest's flags it takes a source file, such as io/csv_test.cpp, whose tests alone
// then run.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

namespace {

// Turns off the vector targets that are better than the one named.
bool limit_vector_target(std::string_view name) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (name != hwy::TargetName(target)) continue;
    hwy::DisableTargets(target - 1);
    return true;
  }
  return false;
}

// Adds the tests of every other file to those that the filter leaves out. Returns whether this one has any.
bool keep_only_tests_of(const std::string& source) {
  std::string filter = GTEST_FLAG_GET(filter);
  if (filter.find('-') == std::string::npos) filter += '-';
  bool has_tests = false;
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int s = 0; s < all.total_test_suite_count(); ++s) {
    const testing::TestSuite& suite = *all.GetTestSuite(s);
    for (int t = 0; t < suite.total_test_count(); ++t) {
      const testing::TestInfo& test = *suite.GetTestInfo(t);
      if (std::string_view(test.file()).ends_with('/' + source)) {
        has_tests = true;
      } else {
        filter.append(":").append(suite.name()).append(".").append(test.name());
      }
    }
  }
  GTEST_FLAG_SET(filter, filter);
  return has_tests;
}

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  if (const char* target = std::getenv("TANDEM_TEST_TARGET"); target != nullptr && !limit_vector_target(target)) {
    std::cerr << "this processor has no target " << target << '\n';
    return 2;
  }
  if (argc > 2) {
    std::cerr << "besides GoogleTest's flags, give at most one source file, such as io/csv_test.cpp\n";
    return 2;
  }
  if (argc == 2 && !keep_only_tests_of(argv[1])) {
    std::cerr << "there are no tests in " << argv[1] << '\n';
    return 2;
  }
  return RUN_ALL_TESTS();
}
