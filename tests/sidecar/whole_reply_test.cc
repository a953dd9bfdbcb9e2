#include <gtest/gtest.h>

#include "promql/model/histogram_pool.h"
#include "sidecar/upstream/whole_reply.h"

namespace sketchcar {
namespace {

bool is_clear(std::string_view first, std::string_view second) {
  HistogramPool pool;
  const std::string point = R"({"count": "1", "sum": "1", "buckets": [)";
  return read_matrix_reply(
             fmt::format(
                 R"({{"data": {{"result": [{{"metric": {{}}, "histograms": [[1, {0}{1}]}}], [2, {0}{2}]}}]]}}]}}}})",
                 point, first, second),
             &pool)
      .ok();
}

TEST(WholeReply, AHistogramsLayoutIsGuessedOnlyWhereAllAreAlike) {
  constexpr std::string_view kSchema1 = R"([0, "1", "1.414213562373095", "1"])";
  constexpr std::string_view kUsualZero = R"([3, "-2.938735877055719e-39", "2.938735877055719e-39", "1"])";
  EXPECT_TRUE(is_clear(kSchema1, kUsualZero));
  EXPECT_FALSE(is_clear(kSchema1, R"([3, "-0.25", "0.25", "1"])"));
  EXPECT_FALSE(is_clear(kSchema1, R"([0, "1", "2", "1"])"));
}

}  // namespace

}  // namespace sketchcar
