# The asan and tsan presets. Each builds the whole tree again, so much of this is about doing that cheaply.
set(SKETCHCAR_SANITIZER "" CACHE STRING "address (with UBSan, and libFuzzer's coverage) or thread; needs Clang")

if(NOT SKETCHCAR_SANITIZER)
  function(sketchcar_sanitize)
  endfunction()
  return()
elseif(SKETCHCAR_SANITIZER STREQUAL "address")
  set(sanitizer_flags -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  # Nearly all the time of the tests and the fuzzers goes into these. Optimising doubles the time to compile.
  set(optimised_targets sketchcar_promql sketchcar_precompute)
elseif(SKETCHCAR_SANITIZER STREQUAL "thread")
  set(sanitizer_flags -fsanitize=thread)
  set(optimised_targets)
else()
  message(FATAL_ERROR "SKETCHCAR_SANITIZER is '${SKETCHCAR_SANITIZER}'; it must be address, thread or empty")
endif()

list(APPEND sanitizer_flags -gline-tables-only -fno-omit-frame-pointer -pthread)
# Clang finds a deprecated call inside GCC 12's std::stable_sort.
add_compile_options(${sanitizer_flags} -Wno-deprecated-declarations -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(${sanitizer_flags} -fuse-ld=lld)
if(CCACHE)
  list(INSERT CMAKE_CXX_COMPILER_LAUNCHER 1 CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros)
endif()

# CMake's own precompiled headers name the build folder, so ccache would miss in every new checkout. These name only
# system headers, down to the main one. The release build has none, and so still shows a missing #include.
function(sketchcar_precompile name flags)
  list(TRANSFORM ARGN PREPEND --include= OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${name}.pch DEPFILE ${name}.pch.d VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++${CMAKE_CXX_STANDARD} ${flags} ${sanitizer_flags} -DFMT_SHARED -ffp-contract=off
            -w -fpch-instantiate-templates -Xclang -fno-pch-timestamp -ffile-compilation-dir=. ${includes}
            -MD -MF ${name}.pch.d -x c++-header /usr/include/stdc-predef.h -o ${name}.pch)
  add_custom_target(${name}_pch DEPENDS ${name}.pch)
endfunction()

set(common_headers
    algorithm array atomic charconv chrono cmath condition_variable functional map memory mutex numeric optional random
    set shared_mutex span string thread unordered_map variant vector absl/container/flat_hash_map.h
    absl/container/flat_hash_set.h fmt/format.h)
sketchcar_precompile(optimised -O1 ${common_headers})
sketchcar_precompile(plain -O0 ${common_headers})
sketchcar_precompile(testing "-O0;-DGTEST_HAS_PTHREAD=1" ${common_headers} gmock/gmock.h gtest/gtest.h)

# Gives `target`, once it has all its sources, a level of optimisation and the precompiled header to match.
function(sketchcar_sanitize target)
  set(header plain)
  if(target IN_LIST optimised_targets)
    set(header optimised)
    target_compile_options(${target} PRIVATE -O1)
  elseif(NOT target MATCHES "^sketchcar")
    set(header testing)
  endif()
  set(file ${PROJECT_BINARY_DIR}/${header}.pch)
  target_compile_options(${target} PRIVATE -include-pch ${file})
  add_dependencies(${target} ${header}_pch)
  get_target_property(sources ${target} SOURCES)
  set_property(SOURCE ${sources} APPEND PROPERTY OBJECT_DEPENDS ${file})
endfunction()
