find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(sketchcar_benchmarks ${sources})
target_link_libraries(sketchcar_benchmarks PRIVATE sketchcar_precompute benchmark::benchmark_main)
