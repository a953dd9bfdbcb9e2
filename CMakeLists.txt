cmake_minimum_required(VERSION 3.25)
project(sketchcar VERSION 0.1.0 LANGUAGES C CXX)

option(SKETCHCAR_TESTS "Build the tests" ON)
option(SKETCHCAR_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/toolchain.cmake)
include(cmake/sanitizers.cmake)
include(cmake/dependencies.cmake)
include(cmake/folder_library.cmake)

# Each folder depends only on those before it.
add_subdirectory(promql)
add_subdirectory(config)
add_subdirectory(precompute)
add_subdirectory(optimizer)
add_subdirectory(sidecar)

include(cmake/package.cmake)

if(SKETCHCAR_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/integration)
  if(NOT SKETCHCAR_SANITIZER)
    add_subdirectory(benchmarks)
  endif()
endif()
