#include "sidecar/edge/introduction.h"

#include "precompute/global/frame.h"
#include "promql/model/time_text.h"
#include "sidecar/global/protocol.h"
#include "sidecar/http/url.h"
#include "sidecar/upstream/whole_reply.h"

namespace sketchcar {
namespace {

Result<LookUpResult> look_up(const OwnSite& site, const std::string& target) {
  ASSIGN_OR_RETURN(const std::string body, site.get(target));
  LookUpResult result;
  std::vector<std::string> warnings;
  RETURN_IF_ERROR(add_look_up_reply(body, result, warnings));
  return result;
}

}  // namespace

void Introduction::refresh(const std::map<std::string, std::string>& external_labels, const OwnSite& site,
                           Millis now) {
  constexpr std::size_t kMostOwnValues = 200;
  Site found;
  for (const auto& [name, value] : external_labels) {
    found.labels = found.labels.with(name, value);
    const Result<LookUpResult> own =
        look_up(site, fmt::format("/api/v1/label/{}/values", percent_encode(name)));
    if (own.ok() && own->texts.empty()) continue;
    const bool was_found = !site_.labels.get(name).empty();
    if (!own.ok() && was_found && !site_.own_values.contains(name)) continue;
    std::vector<std::string>& values = found.own_values[name];
    if (own.ok() && own->texts.size() <= kMostOwnValues) values.assign(own->texts.begin(), own->texts.end());
  }
  site_ = std::move(found);
  write_site(site_, hello_);
  if (now >= targets_due_at_) find_targets(site, now);
}

void Introduction::find_targets(const OwnSite& site, Millis now) {
  const Form form{{"match[]", "up"}, {"start", format_seconds(now - kHour)}};
  const Result<LookUpResult> targets = look_up(site, "/api/v1/series?" + form.encode());
  if (!targets.ok() || targets->series.empty()) return;
  targets_due_at_ = now + kMinute;
  std::set<std::uint32_t> hashes;
  for (const Labels& target : targets->series) hashes.insert(static_cast<std::uint32_t>(target.hash()));
  hello_.mutable_targets()->Assign(
      hashes.begin(), std::next(hashes.begin(), static_cast<int>(std::min(kSampledTargets, hashes.size()))));
}

}  // namespace sketchcar
