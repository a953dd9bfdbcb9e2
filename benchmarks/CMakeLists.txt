find_package(benchmark REQUIRED)

file(GLOB scale_sources CONFIGURE_DEPENDS scale*.cc)
add_executable(sketchcar_scale_benchmark ${scale_sources})
target_link_libraries(sketchcar_scale_benchmark PRIVATE sketchcar_sidecar)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM sources ${scale_sources})
add_executable(sketchcar_benchmarks ${sources})
target_link_libraries(sketchcar_benchmarks PRIVATE sketchcar_precompute benchmark::benchmark_main)
