# Embeds every kernel file in the library. Sets `embedded_kernels` to the generated source.
# The build runs this same file as a script whenever a kernel changes.

if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE kernels RELATIVE ${ROOT} ${ROOT}/*.cl)
  foreach(kernel ${kernels})
    file(READ ${ROOT}/${kernel} text)
    string(APPEND entries "      {\"${kernel}\", R\"kernel(${text})kernel\"},\n")
  endforeach()
  file(WRITE ${OUTPUT} "#include \"device/runtime/program.h\"

std::span<const tandem::KernelFile> tandem::kernel_files() {
  static constexpr KernelFile files[] = {
${entries}  };
  return files;
}
")
  return()
endif()

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.cl)
set(embedded_kernels ${PROJECT_BINARY_DIR}/kernel_files.cpp)
add_custom_command(
  OUTPUT ${embedded_kernels}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DOUTPUT=${embedded_kernels} -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS ${kernels} ${CMAKE_CURRENT_LIST_FILE}
  COMMENT "Embedding kernels")
