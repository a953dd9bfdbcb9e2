#include "optimizer/profiling/prober.h"

#include <algorithm>
#include <charconv>
#include <thread>

#include "promql/parser/parser.h"

namespace sketchcar {
namespace {

// Sharing a query saves round trips, which only matter to light probes. Heavy ones go alone, so that a
// timeout spoils nothing else and is not run again.
constexpr double kMaxSharedSamples = 1e6;
constexpr std::string_view kProbeLabel = "sketchcar_probe";

// A balanced tree of `or`, in which each probe's series are labelled with its position.
std::string joined(std::span<Probe* const> batch, std::size_t first) {
  if (batch.size() == 1) {
    return fmt::format(R"(label_replace({}, "{}", "{}", "", ""))", batch[0]->promql, kProbeLabel, first);
  }
  const std::size_t half = batch.size() / 2;
  return fmt::format("({}) or ({})", joined(batch.first(half), first),
                     joined(batch.subspan(half), first + half));
}

std::size_t position_in(const Labels& labels) {
  const std::string_view text = labels.get(kProbeLabel);
  std::size_t position = std::numeric_limits<std::size_t>::max();
  std::from_chars(text.data(), text.data() + text.size(), position);
  return position;
}

}  // namespace

void Prober::run(std::span<Probe> probes) {
  std::vector<Probe*> affordable;
  for (Probe& probe : probes) {
    if (probe.samples <= source_.max_samples) {
      affordable.push_back(&probe);
    } else {
      note(make_error(ErrorCode::kTooLarge, "{} would read about {:.0f} samples, past profiling.max_samples",
                      probe.promql, probe.samples));
    }
  }
  std::stable_sort(affordable.begin(), affordable.end(),
                   [](const Probe* a, const Probe* b) { return a->samples < b->samples; });

  const std::vector<Batch> batches = batches_of(affordable);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < batches.size(); i = next++) settle(batches[i]);
  };
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min(source_.concurrency, batches.size())) others.emplace_back(work);
  work();
}

std::vector<Prober::Batch> Prober::batches_of(Batch cheapest_first) const {
  std::vector<Batch> batches;
  for (Batch rest = cheapest_first; !rest.empty(); rest = rest.subspan(batches.back().size())) {
    std::size_t size = 1;
    for (double samples = rest[0]->samples; size < std::min(rest.size(), source_.probes_per_query); ++size) {
      samples += rest[size]->samples;
      if (samples > std::min(kMaxSharedSamples, source_.max_samples)) break;
    }
    batches.push_back(rest.first(size));
  }
  return batches;
}

void Prober::settle(Batch batch) {
  if (is_down_) return;
  if (source_.is_overdue && source_.is_overdue()) {
    note({ErrorCode::kTimeout, "profiling.max_wait ran out"});
    return;
  }
  const Status status = ask(batch);
  if (status.ok()) return;
  const ErrorCode code = status.error().code;
  if ((code == ErrorCode::kUnavailable || code == ErrorCode::kTimeout) && !evaluate("vector(1)").ok()) {
    is_down_ = true;
    note(status.error());
  } else if (batch.size() == 1) {
    note(make_error(code, "{}: {}", batch[0]->promql, status.error().message));
  } else {
    settle(batch.first(batch.size() / 2));
    settle(batch.subspan(batch.size() / 2));
  }
}

Status Prober::ask(Batch batch) const {
  const bool is_alone = batch.size() == 1;
  ASSIGN_OR_RETURN(const Matrix reply, evaluate(is_alone ? batch[0]->promql : joined(batch, 0)));
  for (Probe* probe : batch) probe->is_answered = true;
  for (std::size_t row = 0; row < reply.rows(); ++row) {
    const std::size_t position = is_alone ? 0 : position_in(reply.labels(row));
    const double value = reply.row(row).values[0];
    if (position < batch.size() && !is_absent(value)) batch[position]->values.push_back(value);
  }
  return {};
}

Result<Matrix> Prober::evaluate(const std::string& promql) const {
  ASSIGN_OR_RETURN(const ExprPtr expr, parse_query(promql, source_.dialect.version));
  return source_.upstream->evaluate(*expr, {.start = source_.time, .step = kSecond, .count = 1});
}

void Prober::note(const Error& error) {
  const std::lock_guard lock(mutex_);
  if (status_.ok()) status_ = error;
}

Status Prober::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

}  // namespace sketchcar
