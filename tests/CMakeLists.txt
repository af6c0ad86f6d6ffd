find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(tandem_tests ${test_sources})
target_include_directories(tandem_tests PRIVATE . ../src)
target_link_libraries(tandem_tests PRIVATE
  tandem GTest::gmock_main rapidcheck fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::highway PkgConfig::zip)
target_precompile_headers(tandem_tests PRIVATE <gmock/gmock.h> <gtest/gtest.h> <filesystem> <functional>)
# The time goes on compiling the tests, not on running their own code.
target_compile_options(tandem_tests PRIVATE -O1)
add_dependencies(tandem_tests tandem_cli)
