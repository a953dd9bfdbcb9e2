#include "sidecar/security/own_view.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr Millis kProbeInterval = 1500;
constexpr Millis kOverdue = 2 * kProbeInterval;
constexpr Millis kProbeLifetime = 5 * kMinute;
constexpr Millis kBlindProbeLifetime = 15 * kSecond;  // Of one that has counted nothing.
constexpr std::size_t kMaxTargets = 2000;
constexpr const char* kUp = "up";

const MetricStatus* find_metric(const std::vector<MetricStatus>& held, const std::string& name) {
  const auto found = std::ranges::find(held, name, &MetricStatus::name);
  return found != held.end() ? &*found : nullptr;
}

/// Less is left to the count check, which forwards that one metric.
bool is_beyond_strays(std::size_t held, std::size_t shown) {
  return held - shown > std::max<std::size_t>(1, held / 10) || shown <= held / 2;
}

}  // namespace

ProbedMetricReader OwnView::reader_for(TimeRange window) const {
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  return {engine_.store(), setup ? setup->dialect : Dialect(), window};
}

Error OwnView::first_cause(const Error& refusal) const {
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  if (!setup || setup->forwarding.why_all.empty()) return refusal;
  return {refusal.code, setup->forwarding.why_all};
}

void OwnView::poll() {
  const std::lock_guard polling(polling_);
  if (!look_if_due().ok()) note_outage();
}

Status OwnView::look_if_due() {
  const std::vector<MetricStatus> held = engine_.store().metric_statuses();
  const std::vector<MetricStatus> chosen = choose_probed_metrics(held, narrowed_);
  const std::shared_ptr<const Finding> last = finding();
  const bool is_outdated = !last || is_probe_outdated(*last, chosen);
  // An outdated probe is asked once more, or series that have gone since its last answer would be missed.
  if (last && (is_outdated || std::abs(clock_() - last->time) >= kProbeInterval)) RETURN_IF_ERROR(look(held));
  if (!is_outdated) return {};
  RETURN_IF_ERROR(renew_probe(chosen));
  return look(held);
}

Status OwnView::look(const std::vector<MetricStatus>& held) {
  const Millis now = clock_();
  Result<View> view = probe_->ask(upstream_, Identity());
  Finding found{.probe = probe_, .generation = generation_, .time = now};
  if (view.ok()) {
    found.status = compare_with_store(*view, held);
    found.view = *std::move(view);
  } else if (view.error().code == ErrorCode::kUnavailable) {
    return view.error();
  } else {
    found.status = make_error(ErrorCode::kUnsupported,
                              "upstream refuses Sketchcar's own requests ({}), and security.read is not set",
                              view.error().message);
  }
  publish(std::move(found));
  return {};
}

OwnView::Choice OwnView::choice_of(const std::vector<MetricStatus>& chosen, TimeRange window) const {
  const ProbedMetricReader reader = reader_for(window);
  Choice choice;
  for (const MetricStatus& metric : chosen)
    choice.emplace_back(metric.name, is_counted_whole(metric), reader.can_read(metric));
  return choice;
}

bool OwnView::is_probe_outdated(const Finding& last, const std::vector<MetricStatus>& chosen) const {
  const bool is_blind =
      last.status.ok() && std::ranges::all_of(last.view.counts, [](std::size_t count) { return count == 0; });
  return std::abs(clock_() - renewed_at_) >= (is_blind ? kBlindProbeLifetime : kProbeLifetime) ||
         choice_of(chosen, probe_->window()) != choice_;
}

Status OwnView::renew_probe(const std::vector<MetricStatus>& chosen) {
  const Millis now = clock_();
  const TimeRange window =
      AccessProbe::window_before(std::min(now, engine_.store().status().watermark.value_or(now)));
  // Names are never dropped: a rule may hide the very label by which it confines.
  ASSIGN_OR_RETURN(std::set<std::string> listed, fetch_label_names(upstream_, window));
  label_names_.merge(listed);
  const ProbedMetricReader reader = reader_for(window);
  std::vector<ProbedMetric> probed_metrics;
  for (const MetricStatus& metric : chosen) {
    ProbedMetric probed = reader.probed_part_of(metric);
    label_names_.merge(probed.label_names);
    if (!probed.selectors.empty()) probed_metrics.push_back(std::move(probed));
  }
  // Every team has targets, whichever metrics are held.
  if (counts_up_ && find_metric(chosen, kUp) == nullptr)
    probed_metrics.push_back(reader.probed_part_of({.name = kUp}));
  probe_ = std::make_shared<const AccessProbe>(window, label_names_, std::move(probed_metrics));
  renewed_at_ = now;
  if (Choice choice = choice_of(chosen, window); choice != choice_) {
    choice_ = std::move(choice);
    ++generation_;
  }
  return {};
}

// A metric stays narrowed while it is fetched again or in doubt, since a rule would cause just that.
Status OwnView::compare_with_store(const View& view, const std::vector<MetricStatus>& held) {
  std::erase_if(narrowed_, [&held](const std::string& name) {
    const MetricStatus* metric = find_metric(held, name);
    return metric == nullptr || (metric->series == 0 && metric->excluded_for.empty());
  });
  const ProbedMetricReader reader = reader_for(probe_->window());
  const std::shared_ptr<const Finding> last = finding();
  const bool is_comparable = last && last->probe == probe_ && !last->view.counts.empty();
  for (std::size_t index = 0; index < view.counts.size(); ++index) {
    const ProbedMetric& probed = probe_->probed_metrics()[index];
    const std::size_t shown = view.counts[index];
    if (probed.metric == kUp && shown > kMaxTargets && std::exchange(counts_up_, false)) renewed_at_ = 0;
    const MetricStatus* metric = find_metric(held, probed.metric);
    if (metric == nullptr) continue;
    const std::optional<std::size_t> count = reader.count(probed, *metric);
    const bool has_fallen = is_comparable && shown < last->view.counts[index];
    if (count && *count <= shown) {
      narrowed_.erase(probed.metric);
    } else if (has_fallen || (count && is_beyond_strays(*count, shown))) {
      if (narrowed_.insert(probed.metric).second)
        log_warning("upstream does not show all the series of {} that are held", probed.metric);
    }
  }
  if (narrowed_.empty()) return {};
  return Error{ErrorCode::kUnsupported,
               "upstream shows Sketchcar's own requests less than it holds, as after a deletion or behind a "
               "proxy that narrows them, and security.read is not set"};
}

void OwnView::publish(Finding finding) {
  const std::lock_guard lock(mutex_);
  const bool was_open = !finding_ || finding_->status.ok();
  if (was_open && !finding.status.ok())
    log_warning("every query is forwarded: {}", finding.status.error().message);
  if (!was_open && finding.status.ok()) log_info("upstream shows Sketchcar all that it holds again");
  finding_ = std::make_shared<const Finding>(std::move(finding));
  met_outage_ = false;
}

std::shared_ptr<const OwnView::Finding> OwnView::finding() const {
  const std::lock_guard lock(mutex_);
  return finding_;
}

void OwnView::note_outage() {
  const std::lock_guard lock(mutex_);
  met_outage_ = true;
}

bool OwnView::is_out_of_reach() const {
  const Millis now = clock_();
  const std::lock_guard lock(mutex_);
  return met_outage_ || (finding_ && now - finding_->time >= kOverdue);
}

}  // namespace sketchcar
