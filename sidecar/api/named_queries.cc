#include "sidecar/api/named_queries.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "promql/model/number_text.h"
#include "promql/model/splitting.h"
#include "promql/model/time_text.h"
#include "sidecar/api/proxy.h"
#include "sidecar/api/query_parameters.h"
#include "sidecar/support/exposition.h"
#include "sidecar/trust/query_reply.h"

namespace sketchcar {
namespace {

/// Of the scrape's timeout; the rest is for sending the page.
constexpr double kUsableShare = 0.9;

Millis patience_of(const HttpRequest& scrape, Millis longest) {
  const double seconds = parse_float(scrape.headers.get("X-Prometheus-Scrape-Timeout-Seconds")).value_or(0);
  return seconds > 0 ? std::llround(std::min(kUsableShare * seconds * kSecond, static_cast<double>(longest)))
                     : longest;
}

HttpRequest query_request(const HttpRequest& scrape, const std::string& expr, Millis time, Millis timeout) {
  const Form form{{"query", expr}, {"time", format_seconds(time)}, {"timeout", fmt::format("{}ms", timeout)}};
  HttpRequest request{"POST", fmt::format("/api/v1/query?{}", query_of(scrape.target)), scrape.headers,
                      form.encode(), scrape.caller};
  request.headers.remove("Accept-Encoding");
  request.headers.set("Accept", "application/json");
  request.headers.set("Content-Type", "application/x-www-form-urlencoded");
  return request;
}

bool is_classic_label_name(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return name.find_first_not_of(kAllowed) == std::string_view::npos && name.find_first_of("0123456789") != 0;
}

/// What would fail the whole scrape, or lose a series without a word, fails just its own query.
Result<Matrix> publishable_values(const HttpResponse& reply, const Caller& caller) {
  ASSIGN_OR_RETURN(Matrix values, read_instant_reply(reply, caller));
  std::set<Labels> seen;
  for (std::size_t row = 0; row < values.rows(); ++row) {
    const Labels labels = values.labels(row).without_name();
    if (!seen.insert(labels).second) {
      return make_error(ErrorCode::kExecution, "several series are {} but for their metric name",
                        labels.to_string());
    }
    for (const Label label : labels) {
      if (is_classic_label_name(label.name)) continue;
      return make_error(ErrorCode::kUnsupported, "the text format has no label name {}; rename it",
                        label.name);
    }
  }
  return values;
}

/// Zero in a forwarded answer, which states no bound.
double stated_in(const HttpResponse& reply, std::string_view measure) {
  for (std::string_view rest = reply.headers.get(kGuaranteeHeader); !rest.empty();) {
    std::string_view field = trim_blanks(take_until(rest, ';'));
    if (take_until(field, '=') == measure) return parse_float(field).value_or(std::nan(""));
  }
  return 0;
}

class Page {
 public:
  void add(const QuerySettings& query, const HttpResponse& reply, const Caller& caller) {
    const Labels labels{{"name", query.name}};
    const Result<Matrix> values = publishable_values(reply, caller);
    success_.add(labels, values.ok() ? 1 : 0);
    if (!values.ok()) {
      std::string cause = values.error().message;
      std::replace_if(cause.begin(), cause.end(), [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
      text_ += fmt::format("# Failed: {}: {}\n", query.name, cause);
      return;
    }
    ExposedMetric metric(query.name, "gauge", query.expr);
    for (std::size_t row = 0; row < values->rows(); ++row)
      metric.add(values->labels(row), values->row(row).values[0]);
    text_ += metric.text();
    series_.add(labels, static_cast<double>(values->rows()));
    source_.add(labels.with("source", reply.headers.get(kSourceHeader)), 1);
    for (const char* measure : {"relative", "rank", "delta"}) {
      bound_.add(labels.with("measure", measure), stated_in(reply, measure));
    }
  }

  std::string text() const {
    return text_ + success_.text() + series_.text() + source_.text() + bound_.text();
  }

 private:
  std::string text_;
  ExposedMetric success_{"sketchcar_published_success", "gauge", "Whether the query could be evaluated."};
  ExposedMetric series_{"sketchcar_published_series", "gauge", "How many series it gave."};
  ExposedMetric source_{"sketchcar_published_source", "gauge", "Always 1; says who answered."};
  ExposedMetric bound_{"sketchcar_published_bound", "gauge", "What the answer stated. All zero means exact."};
};

}  // namespace

NamedQueries::NamedQueries(const Settings& settings, Ask ask, Clock clock)
    : query_timeout_(settings.limits.query_timeout), ask_(std::move(ask)), clock_(std::move(clock)) {
  configure(settings.queries);
}

void NamedQueries::configure(const std::vector<QuerySettings>& queries) {
  const std::lock_guard lock(mutex_);
  named_ = queries;
  std::erase_if(named_, [](const QuerySettings& query) { return query.name.empty(); });
}

HttpResponse NamedQueries::scrape(const HttpRequest& request) const {
  std::unique_lock lock(mutex_);
  const std::vector<QuerySettings> named = named_;
  lock.unlock();

  const Millis now = clock_();
  const Millis deadline = now + patience_of(request, query_timeout_);
  Page page;
  for (const QuerySettings& query : named) {
    // A slow query leaves time for those after it.
    const Millis timeout = std::max<Millis>((deadline - clock_()) / (&query == &named.back() ? 1 : 2), 1);
    page.add(query, ask_(query_request(request, query.expr, now, timeout)), request.caller);
  }
  return {200, {{"Content-Type", kExpositionType}}, page.text()};
}

}  // namespace sketchcar
