# The package for find_package(Tandem). The public headers expose no third-party type, so it has no dependencies.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tandem)

install(TARGETS tandem EXPORT TandemConfig)
install(TARGETS tandem_cli)
install(DIRECTORY include/tandem TYPE INCLUDE PATTERN internal EXCLUDE)
install(EXPORT TandemConfig NAMESPACE Tandem:: DESTINATION ${package_folder})

# Names that the manual shows last from release to release. Other names and the binary interface may change with the
# minor version, which is why that is part of the library's SOVERSION.
write_basic_package_version_file(TandemConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/TandemConfigVersion.cmake DESTINATION ${package_folder})
