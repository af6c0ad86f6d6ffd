cmake_minimum_required(VERSION 3.25)
project(Tandem VERSION 0.1.0 LANGUAGES CXX)

option(TANDEM_BUILD_TESTS "Build the tests, benchmarks and examples" OFF)
option(TANDEM_PYTHON "Build the Python extension" OFF)
option(TANDEM_UNITY "Compile each folder's sources as one file" ON)
option(TANDEM_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TANDEM_SANITIZE_THREADS "Build with ThreadSanitizer, and plain threads for oneTBB's" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O3")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Exact search needs the same roundings everywhere, so the compiler may not fuse on its own.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi)
set(quick_to_compile -O1)  # For code whose time is spent in the library.
if(TANDEM_SANITIZE)
  set(quick_to_compile -O0)
  add_compile_options(-Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
elseif(TANDEM_SANITIZE_THREADS)
  set(quick_to_compile -O0)
  add_compile_options(-Og -g1 -fsanitize=thread)
  add_link_options(-fsanitize=thread)
  include_directories(BEFORE tests/stress/threads)
endif()

include(cmake/Dependencies.cmake)
include(GNUInstallDirs)
include(cmake/Kernels.cmake)
include(cmake/Unity.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
unite_sources(library_sources src)
# The command line, the Python extension and the tests link all of the library, with its internal functions.
add_library(tandem_internal STATIC ${library_sources} ${embedded_kernels})
set_target_properties(tandem_internal PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(tandem_internal PRIVATE -fno-semantic-interposition)
target_include_directories(tandem_internal PUBLIC include PRIVATE src)
set(dependencies
  FastFloat::fast_float fmt::fmt nlohmann_json::nlohmann_json TBB::tbb PkgConfig::highway PkgConfig::zip
  PkgConfig::utf8proc ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_link_libraries(tandem_internal PRIVATE ${dependencies})
# SSE has no fused multiply-add and so gains nothing, and the kernels keep arrays of vectors, which SVE forbids.
target_compile_definitions(tandem_internal PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
target_compile_definitions(tandem_internal PRIVATE TANDEM_VERSION="${PROJECT_VERSION}")
include(cmake/MpiPlugin.cmake)

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS cli/*.cpp)
list(FILTER command_sources EXCLUDE REGEX "/main.cpp$")
unite_sources(command_sources cli)
add_library(tandem_commands STATIC ${command_sources})
target_include_directories(tandem_commands PUBLIC cli)
target_compile_options(tandem_commands PRIVATE ${quick_to_compile} -Wno-maybe-uninitialized)  # g++ 12 errs on variants.
target_link_libraries(tandem_commands PUBLIC tandem_internal PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

if(NOT SKBUILD)
  # Other projects link this one, which exports only what the installed headers declare.
  add_library(tandem SHARED $<TARGET_OBJECTS:tandem_internal>)
  add_library(Tandem::tandem ALIAS tandem)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(tandem PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} LINK_DEPENDS ${exports})
  target_compile_features(tandem PUBLIC cxx_std_20)
  target_include_directories(tandem
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(tandem PRIVATE ${dependencies})
  target_link_options(tandem PRIVATE LINKER:--version-script=${exports})

  # The program finds the plug-in for MPI by its run path.
  add_executable(tandem_cli cli/main.cpp)
  set_target_properties(tandem_cli PROPERTIES
    OUTPUT_NAME tandem BUILD_RPATH "$ORIGIN" INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
  target_link_libraries(tandem_cli PRIVATE tandem_commands)
  include(cmake/Install.cmake)
endif()

if(TANDEM_PYTHON)
  add_subdirectory(python)
endif()

if(TANDEM_BUILD_TESTS)
  enable_testing()
  if(NOT TANDEM_SANITIZE)
    add_subdirectory(bench)
    add_subdirectory(examples)
  endif()
  add_subdirectory(tests)
endif()
