find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let separate checkouts share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# A fused multiply-add rounds differently from Prometheus's separate operations.
add_compile_options(-ffp-contract=off)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside std::string and std::variant for correct code.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(SKETCHCAR_WERROR)
  add_compile_options(-Werror)
endif()
