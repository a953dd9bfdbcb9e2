find_package(GTest REQUIRED)
include(GoogleTest)

# Test bodies compile several times faster unoptimised; the code under test keeps the preset's level.
add_compile_options(-O0)

# Code that several test programs share.
function(sketchcar_test_library name sources)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN} GTest::gmock)
  sketchcar_sanitize(${name})
endfunction()

# One program for each folder of tests: tests/promql/ becomes promql_tests. It runs from the project's root.
function(sketchcar_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(REMOVE_ITEM sources ${shared_sources})
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  sketchcar_sanitize(${folder}_tests)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 600 PROCESSORS 4 LABELS ${folder})
endfunction()

file(GLOB store_rig precompute/store_rig.cc)
file(GLOB hub_rig hub/world.cc)
file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/*_target.cc fuzz/parts.cc fuzz/store_scenarios.cc fuzz/support.cc)
file(GLOB fuzzer_main fuzz/fuzzer_main.cc)
set(shared_sources ${store_rig} ${hub_rig} ${fuzz_targets} ${fuzzer_main})

sketchcar_test_library(store_rig ${store_rig} sketchcar_precompute)
sketchcar_test_library(hub_rig ${hub_rig} store_rig sketchcar_sidecar)
sketchcar_test_library(fuzz_targets "${fuzz_targets}" hub_rig)
sketchcar_generate_messages(fuzz_targets)

sketchcar_tests(promql sketchcar_promql)
sketchcar_tests(config sketchcar_config)
sketchcar_tests(precompute store_rig)
sketchcar_tests(optimizer store_rig sketchcar_optimizer)
sketchcar_tests(hub hub_rig)
sketchcar_tests(sidecar sketchcar_sidecar)
if(SKETCHCAR_SANITIZER STREQUAL "thread")
  # It counts allocations with its own operator new, and ThreadSanitizer's cannot be replaced.
  set_source_files_properties(sidecar/write_test.cc PROPERTIES HEADER_FILE_ONLY ON)
endif()
sketchcar_tests(concurrency hub_rig)
sketchcar_tests(fuzz fuzz_targets)

# Every preset compiles this, so that it is linted, but only one has libFuzzer to link it with.
add_library(fuzzer_main OBJECT ${fuzzer_main})
target_link_libraries(fuzzer_main PUBLIC fuzz_targets)
sketchcar_sanitize(fuzzer_main)
if(SKETCHCAR_SANITIZER STREQUAL "address")
  add_executable(sketchcar_fuzzer)
  target_link_libraries(sketchcar_fuzzer PRIVATE fuzzer_main -fsanitize=fuzzer)
endif()
