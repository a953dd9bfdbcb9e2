#include "sidecar/trust/ledger.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

namespace sketchcar {
namespace {

constexpr std::size_t kMaxExcerpt = 4096;
constexpr std::size_t kMaxTextBytes = 4 << 20;
constexpr double kHalfLife = kDay;

std::string key_of(std::string_view shape) {
  if (shape.size() <= kMaxExcerpt) return std::string(shape);
  return fmt::format("{}... ({:x})", shape.substr(0, kMaxExcerpt), std::hash<std::string_view>()(shape));
}

Millis range_of(const Grid& grid) { return grid.count > 0 ? grid.end() - grid.start : 0; }

/// A query's cost grows with its range, so only ranges within a factor of two share their times.
std::string key_of(std::string_view text, const Grid& grid) {
  const auto minutes = static_cast<std::uint64_t>(range_of(grid) / kMinute);
  return fmt::format("{} {}", std::bit_width(minutes), key_of(text));
}

AnswerSource source_of(const QueryEvent& query) {
  return query.status >= 400 ? AnswerSource::kNone : query.source;
}

std::optional<Error> excerpt_of(const std::optional<Error>& reason) {
  if (!reason) return std::nullopt;
  return Error{reason->code, reason->message.substr(0, kMaxExcerpt)};
}

void add_audit(const AuditRecord& audit, LedgerEntry& entry) {
  ++entry.audits;
  if (audit.is_violation) ++entry.violations;
  entry.worst_error = std::max(entry.worst_error, audit.error);
  entry.last_error = audit.error;
  entry.last_stated_error = audit.stated.relative;
  // Shadow mode serves no local answer that could state a bound.
  if (!entry.stated || entry.last_source == AnswerSource::kUpstream) entry.stated = audit.stated;
  if (audit.prometheus_seconds) entry.prometheus.add(*audit.prometheus_seconds);
}

}  // namespace

void Savings::add(const Savings& more) {
  answers += more.answers;
  own_seconds += more.own_seconds;
  prometheus_seconds += more.prometheus_seconds;
}

Savings LedgerEntry::savings() const {
  Savings savings;
  if (prometheus.count == 0) return savings;
  for (const AnswerSource source : {AnswerSource::kLocal, AnswerSource::kMixed}) {
    const auto& [count, seconds] = by_source[static_cast<std::size_t>(source)];
    savings.add({count, seconds, static_cast<double>(count) * prometheus.mean_seconds()});
  }
  return savings;
}

double Ledger::Slot::weight_at(Millis time) const {
  return weight * std::exp2(static_cast<double>(std::min<Millis>(entry.last_used - time, 0)) / kHalfLife);
}

void Ledger::Slot::add(const QueryEvent& query, double more_weight) {
  weight = weight_at(query.time) + more_weight;
  if (entry.shape.empty()) entry.shape = key_of(query.shape);
  entry.last_used = query.time;
  entry.last_range = range_of(query.grid);
  entry.last_status = query.status;
  entry.last_source = source_of(query);
  entry.last_reason = excerpt_of(query.fallback ? query.fallback : query.why_mixed);
  entry.by_source[static_cast<std::size_t>(entry.last_source)].add(query.seconds);
  if (entry.last_source == AnswerSource::kUpstream) entry.prometheus.add(query.seconds);
  if (query.fallback) {
    entry.fallback = entry.last_reason;
  } else {
    entry.stated = query.stated;
  }
}

void Ledger::record(const QueryEvent& query) {
  const std::lock_guard lock(mutex_);
  totals_.by_source[static_cast<std::size_t>(source_of(query))].add(query.seconds);
  if (!query.shape.empty()) record_shape(query);
  if (!query.text.empty() && query.text.size() <= kLongestText) record_text(query);
}

void Ledger::record_shape(const QueryEvent& query) {
  const std::string key = key_of(query.shape);
  if (shapes_.size() >= capacity_ && !shapes_.contains(key)) thin(shapes_, planned_keys(), query.time);
  Slot& slot = shapes_[key];
  slot.entry.example = query.text.substr(0, kMaxExcerpt);
  slot.add(query, 1);
}

void Ledger::record_text(const QueryEvent& query) {
  const std::string key = key_of(query.text, query.grid);
  if (!texts_.contains(key)) {
    text_bytes_ += query.text.size();
    while (texts_.size() >= capacity_ || text_bytes_ > kMaxTextBytes) {
      for (const LedgerEntry& gone : thin(texts_, {}, query.time)) {
        text_bytes_ -= gone.example.size();
        totals_.savings.add(gone.savings());
      }
    }
    texts_[key].entry.example = query.text;
  }
  texts_[key].add(query, query.seconds);
}

void Ledger::record(const AuditRecord& audit) {
  const std::lock_guard lock(mutex_);
  ++totals_.audits;
  if (audit.is_violation) ++totals_.violations;
  if (const auto found = shapes_.find(key_of(audit.shape)); found != shapes_.end())
    add_audit(audit, found->second.entry);
  if (const auto found = texts_.find(key_of(audit.text, audit.grid)); found != texts_.end())
    add_audit(audit, found->second.entry);
}

bool Ledger::is_timed(std::string_view text, const Grid& grid) const {
  const std::string key = key_of(text, grid);
  const std::lock_guard lock(mutex_);
  const auto found = texts_.find(key);
  return found != texts_.end() && found->second.entry.prometheus.count > 0;
}

std::vector<LedgerEntry> Ledger::shapes() const { return list(shapes_); }

std::vector<LedgerEntry> Ledger::texts() const { return list(texts_); }

LedgerTotals Ledger::totals() const {
  const std::lock_guard lock(mutex_);
  LedgerTotals totals = totals_;
  for (const auto& [key, slot] : texts_) totals.savings.add(slot.entry.savings());
  return totals;
}

std::vector<LedgerEntry> Ledger::list(const Slots& slots) const {
  const std::set<std::string> planned = planned_keys();
  std::vector<Slot> copies;
  Millis latest = 0;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, slot] : slots)
      latest = std::max(latest, copies.emplace_back(slot).entry.last_used);
  }
  std::ranges::sort(copies, std::greater(), [latest](const Slot& slot) { return slot.weight_at(latest); });
  std::vector<LedgerEntry> entries;
  for (Slot& slot : copies) {
    slot.entry.is_planned = planned.contains(slot.entry.shape);
    entries.push_back(std::move(slot.entry));
  }
  return entries;
}

std::set<std::string> Ledger::planned_keys() const {
  std::set<std::string> keys;
  for (const std::string& shape : planned_()) keys.insert(key_of(shape));
  return keys;
}

std::vector<LedgerEntry> Ledger::thin(Slots& slots, const std::set<std::string>& favoured, Millis now) {
  std::vector<std::tuple<bool, double, const std::string*>> worth;
  worth.reserve(slots.size());
  for (const auto& [key, slot] : slots) worth.emplace_back(favoured.contains(key), slot.weight_at(now), &key);
  const auto kept = worth.begin() + static_cast<std::ptrdiff_t>((worth.size() + 3) / 4);
  std::nth_element(worth.begin(), kept, worth.end());
  std::vector<LedgerEntry> gone;
  for (auto least = worth.begin(); least != kept; ++least)
    gone.push_back(std::move(slots.extract(*std::get<2>(*least)).mapped().entry));
  return gone;
}

}  // namespace sketchcar
