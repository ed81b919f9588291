# find_package(flexlite) gives the targets flexlite::flexlite and flexlite::static.
if(TARGET flexlite::flexlite)
  return()
endif()
get_filename_component(_flexlite "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(flexlite::flexlite SHARED IMPORTED)
set_target_properties(flexlite::flexlite PROPERTIES
  IMPORTED_LOCATION "${_flexlite}/lib/libflexlite_c.so"
  IMPORTED_SONAME libflexlite_c.so
  INTERFACE_INCLUDE_DIRECTORIES "${_flexlite}/include/flexlite")

add_library(flexlite::static STATIC IMPORTED)
set_target_properties(flexlite::static PROPERTIES
  IMPORTED_LOCATION "${_flexlite}/lib/libflexlite_c.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_flexlite}/include/flexlite"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m"
  INTERFACE_LINK_OPTIONS "LINKER:--gc-sections")
unset(_flexlite)
