#pragma once

#include "promql/model/broken_line.h"
#include "promql/model/time.h"

namespace sketchcar {

constexpr std::size_t kSpareSteps = 8;

/// Where each step of a grid lies among some times. The columns need room for kSpareSteps more.
struct StepPlaces {
  std::uint32_t* counts;  ///< How many times are at or before it.
  double* lags;           ///< Milliseconds since the last of those.
  double* leads;          ///< Milliseconds until the next.
};

/// Takes `late` off each lead.
void count_line_until(const BrokenLine& line, Grid grid, double late, StepPlaces out);

/// Sets `to` to the counts, and `from` to one less where the last of those times is at most `reach` old.
void find_newest_on_line(const BrokenLine& line, Grid grid, double reach, std::uint32_t* from,
                         std::uint32_t* to);

}  // namespace sketchcar
