find_package(GTest REQUIRED)
include(GoogleTest)

# Test bodies compile several times faster unoptimised; the code under test keeps the preset's level.
add_compile_options(-O0)

# One program for each folder of tests: tests/promql/ becomes promql_tests. It runs from the project's root.
function(sketchcar_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       PROPERTIES TIMEOUT 600)
endfunction()

sketchcar_tests(promql sketchcar_promql)
sketchcar_tests(config sketchcar_config)
sketchcar_tests(precompute sketchcar_precompute)
sketchcar_tests(optimizer sketchcar_optimizer)
target_sources(optimizer_tests PRIVATE precompute/store_rig.cc)
sketchcar_tests(sidecar sketchcar_sidecar)
