sketchcar_folder_library(sketchcar_precompute sketchcar_config PkgConfig::zstd)

# At -O2, GCC vectorises only loops of a known length. These run over the samples of a chunk, or the
# steps of a row.
set_source_files_properties(chunks/bit_packing.cc chunks/integer_column.cc chunks/value_codec.cc tables/regrouper.cc
                            PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")
