#pragma once

#include "precompute/catalog/catalog.h"

// How the store stays within its memory and its disk. What is least in demand gives way first.

namespace sketchcar {

/// What all heads together may take.
std::size_t head_budget(const Catalog& catalog);

/// How large a section may get, so that writing it takes a small part of the memory and of the disk.
struct SectionLimits {
  std::size_t series = 0;
  std::size_t longest = 0;
  std::size_t fetched_bytes = 0;  ///< What a repair may hold before it writes a block.
  std::size_t disk_bytes = 0;

  /// Many series need a larger section for their index to be a small part of it.
  std::size_t bytes_for(std::size_t series_count) const;
};
SectionLimits section_limits(const Catalog& catalog);

/// Stops taking the samples of some metrics if the heads are full of series rather than of samples, so that
/// a cut would not help for long.
void pause_for_memory(Catalog& catalog);
/// For when a new metric has no room. Requires Catalog::mutex.
void pause_for_names(Catalog& catalog);

/// Enforces the limits on series, tables and disk, and ends the pauses that are over.
/// Requires Catalog::maintaining.
void enforce_limits(Catalog& catalog);

}  // namespace sketchcar
