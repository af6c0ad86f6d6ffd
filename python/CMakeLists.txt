# The extension holds the library and the command line, so the package is one binary.

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cpp)
if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
nanobind_add_module(_core ${abi} NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(_core PRIVATE tandem_commands)
# Another copy of oneTBB or of the C++ library may be in the process, and neither must see the other.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS _core DESTINATION tandem)
  if(TANDEM_BUNDLE)
    install(DIRECTORY ${TANDEM_BUNDLE}/ DESTINATION tandem USE_SOURCE_PERMISSIONS)
  endif()
endif()
