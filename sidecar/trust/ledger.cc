#include "sidecar/trust/ledger.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace sketchcar {
namespace {

constexpr std::size_t kMaxText = 4096;
constexpr double kHalfLife = kDay;

std::string key_of(std::string_view shape) {
  if (shape.size() <= kMaxText) return std::string(shape);
  return fmt::format("{}... ({:x})", shape.substr(0, kMaxText), std::hash<std::string_view>()(shape));
}

}  // namespace

double Ledger::Slot::uses_at(Millis time) const {
  return uses * std::exp2(static_cast<double>(std::min<Millis>(entry.last_used - time, 0)) / kHalfLife);
}

void Ledger::record(const QueryEvent& query) {
  if (query.shape.empty()) return;
  const std::string key = key_of(query.shape);
  const std::lock_guard lock(mutex_);
  if (slots_.size() >= capacity_ && !slots_.contains(key)) make_room(query.time);
  Slot& slot = slots_[key];
  slot.uses = slot.uses_at(query.time) + 1;

  LedgerEntry& entry = slot.entry;
  entry.example = query.text.substr(0, kMaxText);
  entry.last_used = query.time;
  entry.last_source = query.source;
  entry.by_source[static_cast<std::size_t>(query.source)].add(query.seconds);
  if (query.source == AnswerSource::kUpstream && query.status == 200) entry.prometheus.add(query.seconds);
  if (query.fallback) {
    entry.fallback = Error{query.fallback->code, query.fallback->message.substr(0, kMaxText)};
  } else {
    entry.stated = query.stated;
  }
}

void Ledger::record(std::string_view shape, const AuditRecord& audit) {
  const std::lock_guard lock(mutex_);
  const auto found = slots_.find(key_of(shape));
  if (found == slots_.end()) return;
  LedgerEntry& entry = found->second.entry;
  ++entry.audits;
  if (audit.is_violation) ++entry.violations;
  entry.worst_error = std::max(entry.worst_error, audit.error);
  entry.last_audit = audit;
  // Shadow mode serves no local answer that could state a bound.
  if (!entry.stated || entry.last_source == AnswerSource::kUpstream) entry.stated = audit.stated;
  if (audit.prometheus_seconds) entry.prometheus.add(*audit.prometheus_seconds);
}

std::vector<LedgerEntry> Ledger::entries() const {
  const std::set<std::string> planned = planned_keys();
  std::vector<Slot> slots;
  Millis latest = 0;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, slot] : slots_) {
      slots.emplace_back(slot).entry.shape = key;
      latest = std::max(latest, slot.entry.last_used);
    }
  }
  std::sort(slots.begin(), slots.end(),
            [latest](const Slot& a, const Slot& b) { return a.uses_at(latest) > b.uses_at(latest); });
  std::vector<LedgerEntry> entries;
  for (Slot& slot : slots) {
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

void Ledger::make_room(Millis now) {
  const std::set<std::string> planned = planned_keys();
  std::vector<std::tuple<bool, double, const std::string*>> worth;
  worth.reserve(slots_.size());
  for (const auto& [key, slot] : slots_) worth.emplace_back(planned.contains(key), slot.uses_at(now), &key);
  const auto kept = worth.begin() + static_cast<std::ptrdiff_t>((worth.size() + 3) / 4);
  std::nth_element(worth.begin(), kept, worth.end());
  for (auto gone = worth.begin(); gone != kept; ++gone) slots_.erase(slots_.find(*std::get<2>(*gone)));
}

}  // namespace sketchcar
