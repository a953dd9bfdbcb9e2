#include "promql/functions/notes.h"

#include "promql/functions/statistics.h"
#include "promql/model/number_text.h"

namespace sketchcar {
namespace {

constexpr PrometheusVersion kHasNotes{2, 48};
constexpr PrometheusVersion kHasSeparateInfos{2, 54};
constexpr std::size_t kMostNotes = 10;

}  // namespace

void Notes::warn(std::string_view text) { add(warnings_, "warning", text); }

void Notes::inform(std::string_view text) {
  add(version_ >= kHasSeparateInfos ? infos_ : warnings_, "info", text);
}

void Notes::check_quantiles(std::span<const double> phis) {
  for (const double phi : phis) {
    if (quantile_out_of_range(phi)) {
      warn("quantile value should be between 0 and 1, got " + format_plain_float(phi));
      return;
    }
  }
}

void Notes::add(std::vector<std::string>& list, std::string_view kind, std::string_view text) {
  if (version_ < kHasNotes || list.size() >= kMostNotes) return;
  std::string note = fmt::format("PromQL {}: {}", kind, text);
  if (std::find(list.begin(), list.end(), note) == list.end()) list.push_back(std::move(note));
}

}  // namespace sketchcar
