cmake_minimum_required(VERSION 3.21)
project(tiles VERSION 1.2.0 LANGUAGES CXX CUDA)

option(TILES_BUILD_TESTS "Build the tests" OFF)

configure_file(include/tiles/version.hpp.in include/tiles/version.hpp)
add_library(tiles SHARED src/scale.cu)
set_target_properties(tiles PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
target_include_directories(tiles PUBLIC include ${PROJECT_BINARY_DIR}/include)
target_compile_features(tiles PUBLIC cxx_std_17 cuda_std_17)

if(TILES_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
