#include "sidecar/trust/auditor.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "precompute/query_shape.h"
#include "promql/eval/traits.h"
#include "promql/model/seconds.h"
#include "promql/model/time_text.h"
#include "promql/parser/inspect.h"
#include "promql/parser/printer.h"
#include "sidecar/present/reads.h"
#include "sidecar/support/exposition.h"
#include "sidecar/support/log.h"
#include "sidecar/trust/query_reply.h"
#include "sidecar/upstream/http_upstream.h"

namespace sketchcar {
namespace {

constexpr Millis kIdlePause = 250;
constexpr std::size_t kMaxWaitingBytes = 32 * kMebibyte;
constexpr std::size_t kBytesPerCase = 4096;  // Its headers and its tree, roughly.
constexpr std::size_t kMaxExposedShapes = 100;
constexpr std::size_t kMaxReserve = 32;
constexpr Millis kReadingTime = 10 * kSecond;

bool is_comparable(const Expr& query) {
  return query.type != ValueType::kString && query.type != ValueType::kMatrix;
}

/// `parameters` in a form that means the same on a part of its grid.
QueryParameters pinned(QueryParameters parameters) {
  const TimeRange span{parameters.grid.start, parameters.end.value_or(parameters.grid.end())};
  if (ExprPtr fixed = fix_anchors(*parameters.expr, span)) parameters.expr = std::move(fixed);
  parameters.end.reset();
  parameters.limit = 0;
  parameters.allowance.reset();
  return parameters;
}

/// An audit shares the requests' memory, but outlasts its caller.
HttpRequest on_behalf_of(const HttpRequest& request) {
  return {.headers = request.headers, .caller = {.memory = request.caller.memory}};
}

std::optional<Matrix> served_values(const HttpResponse& reply, const QueryParameters& asked,
                                    std::size_t max_points) {
  Result<Matrix> values = asked.kind == QueryKind::kInstant ? read_instant_reply(reply)
                                                            : read_range_reply(reply, asked.grid, max_points);
  return values.ok() ? std::optional(*std::move(values)) : std::nullopt;
}

void rebuild(Store& store, const Examination& examination) {
  for (const SampleRead& read :
       reads_of(*examination.expr, examination.grid.span(), examination.references.dialect))
    store.rebuild(read.selector, read.range);
}

Status check_metrics(const Store& store, const Expr& query) {
  if (const Selector* selector = selector_of(query)) RETURN_IF_ERROR(store.check_answered(*selector));
  for (const ExprPtr& operand : children(query)) RETURN_IF_ERROR(check_metrics(store, *operand));
  return {};
}

}  // namespace

Auditor::Auditor(const Settings& settings, Engine& engine, HttpClient* upstream, Ledger& ledger,
                 Evaluate evaluate, Clock clock)
    : settings_(settings),
      engine_(engine),
      upstream_(upstream),
      ledger_(ledger),
      evaluate_(std::move(evaluate)),
      clock_(std::move(clock)),
      quarantine_(engine.findings()),
      random_(static_cast<std::minstd_rand::result_type>(clock_())) {}

Status Auditor::admits(const Expr& query) const {
  RETURN_IF_ERROR(check_metrics(engine_.store(), query));
  return quarantine_.check(query, clock_());
}

void Auditor::sample(const HttpRequest& request, const QueryParameters& parameters) {
  if (upstream_ == nullptr || settings_.trust.audit_share == 0) return;
  const Millis now = clock_();
  const bool is_on_probation = quarantine_.is_on_probation(*parameters.expr);
  {
    const std::lock_guard lock(mutex_);
    if (now < std::max(next_sample_at_, resumes_at_.load())) return;
    if (!is_on_probation && !std::bernoulli_distribution(settings_.trust.audit_share)(random_)) return;
    next_sample_at_ = now + settings_.trust.audit_interval;
  }
  enqueue({on_behalf_of(request), parameters});
}

void Auditor::reserve(const HttpRequest& request, const QueryParameters& parameters, double seconds) {
  if (upstream_ == nullptr || settings_.trust.audit_share == 0 || !is_comparable(*parameters.expr)) return;
  if (parameters.text.size() > Ledger::kLongestText || ledger_.is_timed(parameters.text, parameters.grid))
    return;
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(reserve_,
                          [&](const Case& kept) { return kept.parameters.text == parameters.text; }))
    return;
  if (reserve_.size() == kMaxReserve) reserve_.pop_front();
  // It may wait for long, so it is asked as Sketchcar itself and keeps no caller's credentials.
  reserve_.push_back({.request = {.caller = {.memory = request.caller.memory}},
                      .parameters = pinned(parameters),
                      .queued_at = clock_(),
                      .seconds = seconds});
}

void Auditor::note_reader() {
  const std::lock_guard lock(mutex_);
  read_until_ = clock_() + kReadingTime;
}

void Auditor::shadow(const HttpRequest& request, const QueryParameters& parameters, HttpResponse& reply) {
  if (upstream_ == nullptr || reply.status != 200) return;
  const bool is_kept =
      parameters.limit == 0 && gather(reply, kMaxWaitingBytes / 4, request.caller).ok() && !reply.rest;
  enqueue({on_behalf_of(request), parameters, is_kept ? std::optional(reply) : std::nullopt});
}

void Auditor::enqueue(Case added) {
  if (!is_comparable(*added.parameters.expr)) return;
  added.parameters = pinned(std::move(added.parameters));
  added.queued_at = clock_();
  added.bytes = kBytesPerCase + added.parameters.text.size() + (added.reply ? added.reply->body.size() : 0);
  const std::lock_guard lock(mutex_);
  if (waiting_bytes_ + added.bytes > kMaxWaitingBytes) {
    count(AuditResult::kDropped);
    return;
  }
  waiting_bytes_ += added.bytes;
  waiting_.push_back(std::move(added));
}

Millis Auditor::step() {
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  if (upstream_ == nullptr || !setup || clock_() < resumes_at_) return kIdlePause;
  const std::optional<Case> taken = take_next();
  if (!taken) return kIdlePause;

  const Millis began = clock_();
  audit(*taken, *setup);
  if (settings_.trust.is_shadow || taken->reply) return 0;
  const double cycle = static_cast<double>(clock_() - began) / settings_.trust.audit_max_load;
  resumes_at_ =
      began + std::max<Millis>(std::llround(std::min<double>(cycle, kDay)), settings_.trust.audit_interval);
  return 0;
}

std::optional<Auditor::Case> Auditor::take_next() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) return take_reserve();
  Case next = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= next.bytes;
  return next;
}

std::optional<Auditor::Case> Auditor::take_reserve() {
  while (clock_() < read_until_ && !reserve_.empty()) {
    const auto slowest = std::ranges::max_element(reserve_, {}, &Case::seconds);
    Case next = std::move(*slowest);
    reserve_.erase(slowest);
    if (!ledger_.is_timed(next.parameters.text, next.parameters.grid)) return next;
  }
  return std::nullopt;
}

void Auditor::audit(const Case& taken, const EngineSetup& setup) {
  const LimitSettings& limits = settings_.limits;
  const QueryParameters& asked = taken.parameters;
  // It may have been queued before the audit that found the same fault.
  if (!admits(*asked.expr).ok()) {
    count(AuditResult::kUnanswered);
    return;
  }
  const Dialect dialect = asked.dialect_on(setup.dialect);
  HttpUpstream upstream(*upstream_, taken.request,
                        {asked.lookback, asked.timeout.value_or(limits.query_timeout), limits.max_points});
  std::optional<double> prometheus_seconds;
  const auto ours = [&](const ExprPtr& expr, const Grid& grid) -> Result<Matrix> {
    const QueryParameters part{.kind = QueryKind::kRange,
                               .expr = expr,
                               .grid = grid,
                               .lookback = asked.lookback,
                               .must_be_exact = true};
    ASSIGN_OR_RETURN(Answer answer, evaluate_(taken.request, part, setup));
    if (answer.used_upstream) return Error{ErrorCode::kNotCovered, "it is not all held"};
    return std::move(answer.matrix);
  };
  const auto theirs = [&](const ExprPtr& expr, const Grid& grid) {
    const auto began = std::chrono::steady_clock::now();
    Result<Matrix> values = upstream.evaluate(*expr, grid);
    if (expr == asked.expr && grid == asked.grid && !taken.reply) prometheus_seconds = seconds_since(began);
    return values;
  };
  Examination examination{asked.expr,
                          asked.grid,
                          [&] { return evaluate_(taken.request, asked, setup); },
                          {ours, theirs, dialect}};
  if (taken.reply) examination.served = served_values(*taken.reply, asked, limits.max_points);

  const Verdict verdict = examine(examination);
  act_on(verdict, examination);
  trials_.note(examination, verdict.result, taken.queued_at);
  const bool is_violation = verdict.result == AuditResult::kViolated;
  if (is_violation || verdict.result == AuditResult::kAgreed || verdict.result == AuditResult::kExcused) {
    ledger_.record(AuditRecord{asked.text, query_shape(*asked.expr), asked.grid, verdict.error, is_violation,
                               verdict.stated, prometheus_seconds});
  }
  count(verdict.result);
}

void Auditor::act_on(const Verdict& verdict, const Examination& examination) {
  const std::string query = to_promql(*examination.expr);
  switch (verdict.result) {
    case AuditResult::kViolated:
      log_error(
          "an audit of {} found an error of {} where {} was stated: {}. {} is forwarded for {} and rebuilt",
          query, verdict.error, verdict.stated.relative, verdict.detail, to_promql(*verdict.culprit),
          format_duration(quarantine_.add(*verdict.culprit, clock_())));
      rebuild(engine_.store(), examination);
      break;
    case AuditResult::kIncomplete:
      log_warning(
          "upstream has other samples for {} than remote write has brought: {}. They will be fetched again",
          query, verdict.detail);
      rebuild(engine_.store(), examination);
      break;
    case AuditResult::kAgreed: quarantine_.note_agreement(*examination.expr, clock_()); break;
    default:
      log_debug("an audit of {} is {}: {}", query,
                kAuditResultNames.at(static_cast<std::size_t>(verdict.result)), verdict.detail);
  }
}

std::string Auditor::metrics() const {
  if (upstream_ == nullptr) return "";
  ExposedMetric audits("sketchcar_audits_total", "counter",
                       "Comparisons of answers with upstream's, by result.");
  for (std::size_t result = 0; result < results_.size(); ++result) {
    audits.add({{"result", kAuditResultNames[result]}}, static_cast<double>(results_[result]));
  }
  ExposedMetric quarantined("sketchcar_audit_quarantined", "gauge",
                            "Aggregations forwarded after a violation.");
  quarantined.add({}, static_cast<double>(quarantine_.size(clock_())));

  ExposedMetric observed("sketchcar_audit_observed_error", "gauge",
                         "The worst relative error in the last audit.");
  ExposedMetric stated("sketchcar_audit_stated_error", "gauge",
                       "The relative bound that the same answer stated.");
  std::size_t shapes = 0;
  for (const LedgerEntry& entry : ledger_.shapes()) {
    if (entry.audits == 0 || ++shapes > kMaxExposedShapes) continue;
    observed.add({{"shape", entry.shape}}, entry.last_error);
    stated.add({{"shape", entry.shape}}, entry.last_stated_error);
  }
  return audits.text() + quarantined.text() + observed.text() + stated.text();
}

}  // namespace sketchcar
