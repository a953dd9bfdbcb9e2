sketchcar_folder_library(sketchcar_promql fmt::fmt absl::flat_hash_map absl::flat_hash_set hwy::hwy PkgConfig::re2
                         PkgConfig::xxhash Threads::Threads)

# At -O2, GCC vectorises only loops of a known length. These run over samples, or the steps of a row.
set_source_files_properties(
  model/sample.cc model/window_summary.cc functions/window/presence.cc functions/window/rate.cc functions/operators/set.cc
  functions/window/lanes.cc functions/window/lane_quantiles.cc functions/rows.cc functions/aggregate/accumulator.cc functions/aggregate/ranking.cc
  functions/operators/row_operator.cc PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")
