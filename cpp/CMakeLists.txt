cmake_minimum_required(VERSION 3.20)
project(dbl LANGUAGES CXX)

option(DBL_BUILD_TESTS "Build the C++ tests, which need doctest" OFF)

add_library(dbl INTERFACE)
add_library(dbl::dbl ALIAS dbl)
target_include_directories(dbl INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}/include")
target_compile_features(dbl INTERFACE cxx_std_17)

find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_link_libraries(dbl INTERFACE OpenMP::OpenMP_CXX)
endif()

if(DBL_BUILD_TESTS)
  find_package(doctest REQUIRED)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/*.cpp)
  add_executable(dbl_tests ${test_sources})
  target_link_libraries(dbl_tests PRIVATE dbl::dbl doctest::doctest)
  target_compile_options(dbl_tests PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Werror)
endif()
