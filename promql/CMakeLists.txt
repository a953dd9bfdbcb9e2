sketchcar_folder_library(sketchcar_promql fmt::fmt absl::flat_hash_map absl::flat_hash_set PkgConfig::re2
                         PkgConfig::xxhash Threads::Threads)
