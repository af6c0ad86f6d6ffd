find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp fuzz/*.cpp support/*.cpp)
add_executable(tandem_tests ${test_sources})
target_include_directories(tandem_tests PRIVATE . ../src)
target_link_libraries(tandem_tests PRIVATE
  tandem GTest::gmock_main rapidcheck fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::highway PkgConfig::zip)
target_precompile_headers(tandem_tests PRIVATE <gmock/gmock.h> <gtest/gtest.h> <filesystem> <functional>)
target_compile_options(tandem_tests PRIVATE ${quick_to_compile})
add_dependencies(tandem_tests tandem_cli)

# Beside the program, so that the two can move to another machine together.
file(GLOB_RECURSE data_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/data CONFIGURE_DEPENDS data/*)
foreach(data_file ${data_files})
  configure_file(data/${data_file} ${PROJECT_BINARY_DIR}/test_data/${data_file} COPYONLY)
endforeach()

# A process for each subject rather than each test, which would load every kernel anew.
# The leak checker crashes on the thread-local storage of libraries opened at run time, unless told to leave it.
function(add_test_run name filter)
  set(environment RC_PARAMS=set:seed=1 ASAN_OPTIONS=set:intercept_tls_get_addr=0
    LSAN_OPTIONS=set:print_suppressions=0:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/driver_leaks.txt
    TANDEM_CACHE_DIR=set:${PROJECT_SOURCE_DIR}/build/kernel_cache ${ARGN})
  add_test(NAME ${name} COMMAND tandem_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
endfunction()

# PoCL takes ten times as long to optimise a search's kernels as to compile and run them, so it does that for one dtype.
set(unoptimised POCL_EXTRA_BUILD_FLAGS=set:-cl-opt-disable TANDEM_CACHE_DIR=string_append:_unoptimised)

# The longest come first, so that no core is idle at the end.
set(run_apart "*Search*:*Objective*:*Convolution*:Mpirun.*:TwoPocl*")
add_test_run(search_float32 "*Search*-*float64")
if(TANDEM_SANITIZE)
  # Open MPI leaks, so ranks are threads here.
  add_test_run(the_rest "-${run_apart}:Nvrtc*")
else()
  add_test_run(the_rest "-${run_apart}")
  add_test_run(launches "Mpirun.*:TwoPocl*")
  add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  add_test(NAME layer_check COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.sh ${PROJECT_SOURCE_DIR})
endif()
add_test_run(networks "*Objective*")
add_test_run(convolutions_float32 "*Convolution*-*float64")
add_test_run(convolutions_float64 "*Convolution*float64")
add_test_run(search_float64 "*Search*float64" ${unoptimised})
