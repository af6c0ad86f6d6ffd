# The library carries the plug-in's source. The plug-in itself is built only where there is an MPI, and never for a wheel.

set(plugin_source ${PROJECT_SOURCE_DIR}/src/distributed/mpi_plugin.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${plugin_source})
file(READ ${plugin_source} plugin_text)
file(CONFIGURE OUTPUT generated/mpi_plugin_text.inc CONTENT "R\"plugin(@plugin_text@)plugin\"\n" @ONLY)
target_include_directories(tandem_internal PRIVATE ${PROJECT_BINARY_DIR}/generated)

find_program(TANDEM_MPICC mpicc DOC "The compiler for the MPI plug-in")
if(TANDEM_MPICC AND NOT SKBUILD)
  add_custom_command(
    OUTPUT libtandem_mpi.so
    COMMAND ${TANDEM_MPICC} -O2 -Wall -Wextra -shared -fPIC -o libtandem_mpi.so ${plugin_source}
    DEPENDS ${plugin_source})
  add_custom_target(tandem_mpi DEPENDS libtandem_mpi.so)
  add_dependencies(tandem_internal tandem_mpi)
  install(FILES ${PROJECT_BINARY_DIR}/libtandem_mpi.so TYPE LIB)
endif()
