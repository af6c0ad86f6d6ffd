# The extension holds the library and the command line, so the package is one binary.

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cpp)
unite_sources(binding_sources binding)
if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
nanobind_add_module(_core ${abi} NB_SUPPRESS_WARNINGS ${binding_sources})
target_include_directories(_core PRIVATE binding)
target_link_libraries(_core PRIVATE tandem_commands)
# Another copy of oneTBB or of the C++ library may be in the process, and neither must see the other.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS _core DESTINATION tandem)
  if(TANDEM_BUNDLE)
    install(DIRECTORY ${TANDEM_BUNDLE}/ DESTINATION tandem USE_SOURCE_PERMISSIONS)
  endif()
else()
  # With this folder on PYTHONPATH, `import tandem` gives the checkout's modules and this tree's extension.
  set(package ${CMAKE_CURRENT_BINARY_DIR}/tandem)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tandem CONFIGURE_DEPENDS tandem/*.py)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tandem/${module} ${package}/${module} SYMBOLIC)
  endforeach()
endif()
