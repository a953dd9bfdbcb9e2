find_package(benchmark REQUIRED)

file(GLOB gate_sources CONFIGURE_DEPENDS gate_*.cc)
add_executable(sketchcar_gate_benchmark ${gate_sources})
target_link_libraries(sketchcar_gate_benchmark PRIVATE sketchcar_optimizer Snappy::snappy)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM sources ${gate_sources})
add_executable(sketchcar_benchmarks ${sources})
target_link_libraries(sketchcar_benchmarks PRIVATE sketchcar_precompute benchmark::benchmark_main)
