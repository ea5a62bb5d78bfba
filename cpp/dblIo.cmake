# dbl::io serves saved models. libzip's own CMake package also demands its command-line tools.
if(NOT TARGET dbl::io)
  find_package(nlohmann_json 3.10 REQUIRED)
  find_path(DBL_ZIP_INCLUDE zip.h REQUIRED)
  find_library(DBL_ZIP_LIBRARY zip REQUIRED)
  add_library(dbl::io INTERFACE IMPORTED GLOBAL)
  target_include_directories(dbl::io INTERFACE "${DBL_ZIP_INCLUDE}")
  target_link_libraries(dbl::io INTERFACE dbl::dbl nlohmann_json::nlohmann_json "${DBL_ZIP_LIBRARY}")
endif()
