#include "sidecar/learning/learning.h"

#include <algorithm>

#include "config/text_file.h"
#include "sidecar/learning/saved_groups.h"
#include "sidecar/storage/data_folder.h"
#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr std::string_view kFile = "learned";
constexpr Millis kReviewInterval = 250;
constexpr Millis kSaveInterval = 10 * kMinute;

SavedGroups saved_in(const DataFolder& folder) {
  if (!folder.has(kFile)) return {};
  const Result<std::string> bytes = read_file(folder.path_of(kFile));
  Result<SavedGroups> saved = bytes.ok() ? decode_groups(*bytes) : bytes.error();
  if (saved.ok()) return *std::move(saved);
  folder.set_aside(kFile, saved.error().message);
  return {};
}

/// Nothing where no plan would have changed it. Shadow mode tries out what serving would do.
std::optional<double> milliseconds_of(const QueryEvent& query, bool is_shadow) {
  if (query.is_forwarded_by_choice && !is_shadow) return std::nullopt;
  return query.seconds * kSecond;
}

}  // namespace

Learning::Learning(const Settings& settings, const Engine& engine, Planning& planning,
                   const DataFolder& folder, Clock clock)
    : settings_(settings),
      engine_(engine),
      planning_(planning),
      folder_(folder),
      clock_(std::move(clock)),
      saved_at_(clock_()) {
  if (!settings.learn.is_enabled || !settings.upstream) return;
  SavedGroups saved = saved_in(folder);
  std::vector<QuerySettings> queries =
      learner_.emplace(settings.learn, std::move(saved.groups), saved.time, clock_()).queries();
  if (!queries.empty()) planning.set_learned(std::move(queries));
}

Learning::~Learning() { save(); }

void Learning::observe(const QueryEvent& query) {
  const std::shared_ptr<const EngineSetup> setup = engine_.setup();
  if (!learner_ || !setup || !query.expr || query.status != 200) return;
  const std::optional<Sighting> sighting =
      sighting_of({query.expr, query.grid, milliseconds_of(query, settings_.trust.is_shadow)}, settings_,
                  setup->dialect, query.time);
  const auto is_unfaithful = [&](const std::string& name) {
    return setup->unfaithful && !setup->unfaithful(name).empty();
  };
  if (!sighting || std::ranges::all_of(sighting->metrics, is_unfaithful)) return;
  const std::lock_guard lock(mutex_);
  learner_->observe(*sighting, clock_());
}

Millis Learning::step() {
  std::optional<std::vector<QuerySettings>> news;
  {
    const std::lock_guard lock(mutex_);
    if (learner_ && learner_->review(clock_())) news = learner_->queries();
  }
  // Saved first, so that no snapshot holds state for a query that a restart would not know.
  if (news || clock_() - saved_at_ >= kSaveInterval) save();
  if (news) {
    log_info("learned queries: now {}", news->size());
    planning_.set_learned(*std::move(news));
  }
  return kReviewInterval;
}

void Learning::save() {
  if (!learner_) return;
  SavedGroups saved{.time = saved_at_ = clock_()};
  {
    const std::lock_guard lock(mutex_);
    saved.groups = learner_->groups();
  }
  if (saved.groups.empty() && !folder_.has(kFile)) return;
  const Status status = write_atomically(folder_.path_of(kFile), encode_groups(saved));
  if (!status.ok()) log_warning("a restart may forget learned queries: {}", status.error().message);
}

}  // namespace sketchcar
