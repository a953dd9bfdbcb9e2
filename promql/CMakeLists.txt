sketchcar_folder_library(sketchcar_promql fmt::fmt absl::flat_hash_map absl::flat_hash_set absl::function_ref hwy::hwy PkgConfig::re2
                         PkgConfig::xxhash Threads::Threads)
target_link_libraries(sketchcar_promql PRIVATE absl::time)

# At -O2, GCC vectorises only loops of a known length. Most here run over samples, or the steps of a row.
# The sanitizers' precompiled headers were made with errno, and Clang refuses a mix.
target_compile_options(sketchcar_promql PRIVATE "$<$<CONFIG:Release>:-O3;-fno-math-errno>" -fno-trapping-math)
