# unite_sources(LIST ROOT) replaces the sources in LIST by one file for each folder of ROOT, which includes them. ROOT
# must be on the include path. Most of a source's time goes to templates that its neighbours instantiate too, so this
# halves a build.
#
# CMake's own unity builds include absolute paths, which keeps ccache from sharing objects between checkouts.

function(unite_sources list root)
  if(NOT TANDEM_UNITY)
    return()
  endif()
  cmake_path(ABSOLUTE_PATH root NORMALIZE)
  foreach(source ${${list}})
    # Highway's kernels include their own file once for each vector target, so they stay apart.
    file(STRINGS ${source} includes_itself REGEX "^#include <hwy/foreach_target.h>")
    if(includes_itself)
      list(APPEND united ${source})
      continue()
    endif()
    file(RELATIVE_PATH name ${root} ${source})
    if(name MATCHES "^([^/]+)/")
      set(folder ${CMAKE_MATCH_1})
    else()
      cmake_path(GET root FILENAME folder)
    endif()
    list(APPEND folders ${folder})
    string(APPEND text_of_${folder} "#include \"${name}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()

  # The suffix keeps a file from hiding a source of the same name, since includes look beside their own file first.
  list(REMOVE_DUPLICATES folders)
  foreach(folder ${folders})
    file(CONFIGURE OUTPUT unity/${folder}_sources.cpp CONTENT "${text_of_${folder}}" @ONLY)
    list(APPEND united ${CMAKE_CURRENT_BINARY_DIR}/unity/${folder}_sources.cpp)
  endforeach()
  set(${list} ${united} PARENT_SCOPE)
endfunction()

if(TANDEM_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # g++ takes an included source for a header, in which anonymous namespaces would be a fault.
  add_compile_options(-Wno-subobject-linkage)
  # Collecting garbage only above 1 GiB saves a tenth of the time, for 200 MB more.
  add_compile_options(--param=ggc-min-heapsize=1048576)
endif()
