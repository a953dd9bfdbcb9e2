#pragma once

/// Compiles a plain loop for AVX-512, for AVX2 and for neither, and lets the loader pick, so that one binary
/// runs anywhere. Use it on functions local to a file. The loader picks before a sanitizer is ready for that.
#if defined(__x86_64__) && defined(__gnu_linux__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) && \
    !defined(__SANITIZE_ADDRESS__)
#define SKETCHCAR_CPU_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SKETCHCAR_CPU_CLONES
#endif
