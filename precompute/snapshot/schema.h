#pragma once

#include "precompute/files/record_file.h"
#include "promql/model/dialect.h"

/// The field numbers of snapshot.proto.
namespace sketchcar::schema {

constexpr FileKind kSnapshot{"Sketchcar snapshot", 2};

namespace record {
constexpr std::uint32_t kHeader = 1, kMetric = 2, kSeries = 3, kTable = 4, kRow = 5, kCoverage = 6;
}
namespace header {
constexpr std::uint32_t kOrigin = 1, kDialect = 2, kLogSegment = 3, kIsLive = 4, kHasLostRequests = 5,
                        kFront = 6, kHighest = 7, kHorizon = 8, kResumedAt = 9, kDerivedUntil = 10;
}
namespace metric {
constexpr std::uint32_t kName = 1, kPaneLengths = 2, kPaneParts = 3, kPaneSketchAlpha = 4;
}
namespace series {
constexpr std::uint32_t kLabels = 1, kChunks = 2, kPanes = 3;
}
namespace pane_run {
constexpr std::uint32_t kFirst = 1, kRecords = 2, kSketches = 3;
}
namespace table {
constexpr std::uint32_t kIdentity = 1;
}
namespace row {
constexpr std::uint32_t kLabels = 1, kIndexes = 2, kBlocks = 3;
}
namespace coverage {
constexpr std::uint32_t kMetrics = 1, kTables = 2;
}
namespace covered {
constexpr std::uint32_t kName = 1, kTimes = 2;
}
namespace times {
constexpr std::uint32_t kBounds = 1;
}

inline std::string dialect_text(const Dialect& dialect) {
  return fmt::format("{}.{}, lookback {} ms, subquery step {} ms", dialect.version.major,
                     dialect.version.minor, dialect.lookback, dialect.default_subquery_step);
}

}  // namespace sketchcar::schema
