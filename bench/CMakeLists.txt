add_executable(tandem_bench main.cpp)
target_link_libraries(tandem_bench PRIVATE tandem fmt::fmt)

find_package(nanoflann REQUIRED)
add_library(nanoflann_peer MODULE nanoflann_peer.cpp)
target_link_libraries(nanoflann_peer PRIVATE nanoflann::nanoflann TBB::tbb)
target_compile_options(nanoflann_peer PRIVATE -march=native -ffp-contract=fast)
