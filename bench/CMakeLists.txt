add_executable(tandem_bench main.cpp)
target_link_libraries(tandem_bench PRIVATE tandem fmt::fmt)
