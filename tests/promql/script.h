#pragma once

#include <string>
#include <vector>

#include "promql/model/dialect.h"
#include "promql/model/labels.h"
#include "promql/model/sample.h"

// The load and eval scripts in scripts/, whose README.md has the notation.

namespace sketchcar::script {

struct Series {
  Labels labels;
  std::vector<Sample> samples;
};

struct Case {
  int line = 0;
  PrometheusVersion since{0, 0};
  PrometheusVersion before{1000, 0};
  bool is_ordered = false;
  bool fails = false;
  bool is_instant = false;
  Grid grid;
  std::string expr;
  std::vector<Series> expected;
};

struct Script {
  std::vector<Series> loaded;
  std::vector<Case> cases;
};

/// Throws std::runtime_error, naming the line, where the file is malformed.
Script read(const std::string& path);

}  // namespace sketchcar::script
