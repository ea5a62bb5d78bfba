cmake_minimum_required(VERSION 3.20)
project(dbl VERSION 0.2.0 LANGUAGES CXX)
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

option(DBL_OPENMP "Use OpenMP if the compiler has it" ON)
option(DBL_IO "Define dbl::io, which needs libzip and nlohmann/json" OFF)
option(DBL_BUILD_TESTS "Build the C++ tests, which need doctest" OFF)

add_library(dbl INTERFACE)
add_library(dbl::dbl ALIAS dbl)
target_include_directories(dbl INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_compile_features(dbl INTERFACE cxx_std_17)

set(DBL_USES_OPENMP OFF)
if(DBL_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    set(DBL_USES_OPENMP ON)
    target_link_libraries(dbl INTERFACE OpenMP::OpenMP_CXX)
  endif()
endif()
if(DBL_IO)
  include(dblIo.cmake)
endif()

set(package "${CMAKE_INSTALL_DATADIR}/cmake/dbl")
configure_file(dblConfig.cmake.in dblConfig.cmake @ONLY)
write_basic_package_version_file(dblConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(DIRECTORY include/dbl TYPE INCLUDE)
install(TARGETS dbl EXPORT dblTargets)
install(EXPORT dblTargets NAMESPACE dbl:: DESTINATION "${package}")
install(FILES dblIo.cmake "${PROJECT_BINARY_DIR}/dblConfig.cmake"
  "${PROJECT_BINARY_DIR}/dblConfigVersion.cmake" DESTINATION "${package}")

if(DBL_BUILD_TESTS)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Werror)
  find_package(doctest REQUIRED)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/*.cpp)
  # These two instantiate every searcher, which takes minutes to optimise under a sanitizer.
  set_source_files_properties(tests/test_any_index.cpp tests/embedding/try_files.cpp
    PROPERTIES COMPILE_OPTIONS -O0)
  add_executable(dbl_tests ${test_sources})
  target_link_libraries(dbl_tests PRIVATE dbl::dbl doctest::doctest)
  if(DBL_IO)
    add_executable(try_files tests/embedding/try_files.cpp)
    target_link_libraries(try_files PRIVATE dbl::io)
  endif()
endif()
