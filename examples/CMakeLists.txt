# An outside project's use of an installed Tandem.
cmake_minimum_required(VERSION 3.25)
project(TandemExamples LANGUAGES CXX)

if(NOT TARGET Tandem::tandem)
  find_package(Tandem 0.1 REQUIRED)
endif()

add_executable(both_jobs both_jobs.cpp)
target_link_libraries(both_jobs PRIVATE Tandem::tandem)
