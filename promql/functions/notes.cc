#include "promql/functions/notes.h"

#include "promql/functions/statistics.h"
#include "promql/model/number_text.h"

namespace sketchcar {
namespace {

constexpr PrometheusVersion kHasNotes{2, 48};
constexpr PrometheusVersion kHasSeparateInfos{2, 54};
constexpr std::size_t kMostNotes = 10;

}  // namespace

bool is_named_like_counter(std::string_view name) {
  return name.empty() || name.ends_with("_total") || name.ends_with("_sum") || name.ends_with("_count") ||
         name.ends_with("_bucket");
}

void Notes::warn(std::string_view text) { add(warnings_, "warning", text); }

void Notes::inform(std::string_view text) {
  add(version_ >= kHasSeparateInfos ? infos_ : warnings_, "info", text);
}

void Notes::inform_of_input(std::string_view text, std::string_view metric_name) {
  inform(version_ >= PrometheusVersion{3, 7} ? std::string(text)
                                             : fmt::format("{} for metric name {:?}", text, metric_name));
}

void Notes::check_counter(std::string_view metric_name) {
  if (is_named_like_counter(metric_name)) return;
  inform(fmt::format("metric might not be a counter, name does not end in _total/_sum/_count/_bucket: {:?}",
                     metric_name));
}

bool Notes::includes(const Notes& others) const {
  const auto is_here = [this](const std::string& note) {
    return std::ranges::count(warnings_, note) + std::ranges::count(infos_, note) > 0;
  };
  return std::ranges::all_of(others.warnings_, is_here) && std::ranges::all_of(others.infos_, is_here);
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
