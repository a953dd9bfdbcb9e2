#include "precompute/maintenance/maintenance.h"

#include "precompute/blocks/section.h"
#include "precompute/maintenance/cutting.h"
#include "precompute/maintenance/limits.h"
#include "precompute/maintenance/pass.h"
#include "precompute/maintenance/unsent_times.h"

namespace sketchcar {
namespace {

Millis tables_until(const Catalog& catalog) {
  const StreamTracker& stream = catalog.stream;
  return std::max(stream.settled_until(),
                  stream.is_live() ? catalog.lateness.complete_until(stream.position().front) : kStartOfTime);
}

/// Nothing if all is as it was at the last pass.
std::optional<Pass> begin_pass(Catalog& catalog) {
  const Millis now = catalog.options.clock();
  if (const auto stopped = catalog.stream.tick(now, catalog.completeness.delays().commit))
    catalog.apply(*stopped);
  Pass pass{catalog.plan, now, catalog.stream.watermark(), catalog.stream.settled_until(),
            tables_until(catalog)};
  if (catalog.revision == catalog.maintained_revision &&
      pass.watermark - catalog.maintained_watermark < kSecond &&
      std::abs(now - catalog.maintained_at) < kSecond) {
    return std::nullopt;
  }
  for (const auto& [name, metric] : catalog.metrics) {
    reopen_unsent_times(catalog, *metric, now);
    drop_damaged(catalog, *metric);
  }
  catalog.derived_until = std::max(catalog.derived_until, pass.tables_until);
  return pass;
}

void note_failure(Catalog& catalog, std::string_view consequence, const Error& error) {
  const std::lock_guard lock(catalog.mutex);
  catalog.note_trouble(fmt::format("{}: {}", consequence, error.message));
}

bool build_and_retain(Catalog& catalog, const Pass& pass) {
  const std::vector<std::shared_ptr<Metric>> metrics = catalog.all_metrics();
  constexpr int kBlocksPerPass = 8;
  Result<bool> has_panes_left = true;
  for (int block = 0; block < kBlocksPerPass && has_panes_left.ok() && *has_panes_left; ++block)
    has_panes_left = build_panes(catalog, pass, metrics);
  if (!has_panes_left.ok()) note_failure(catalog, "panes are not built", has_panes_left.error());
  bool has_more = has_panes_left.ok() && *has_panes_left;
  for (const auto& table : pass.plan->tables) {
    has_more |= build_table(catalog, pass, *table);
    retain(catalog, pass, *table);
  }
  enforce_limits(catalog);
  call_roll(catalog, metrics, pass.now);
  for (const auto& metric : metrics) retain(catalog, pass, *metric);
  return has_more;
}

}  // namespace

void drop_damaged(Catalog& catalog, Metric& metric) {
  for (std::vector<Part>* parts : {&metric.samples, &metric.panes}) {
    std::erase_if(*parts, [&](const Part& part) {
      if (!part.layer->is_damaged()) return false;
      if (parts == &metric.samples) metric.held.remove(part.visible);
      const auto& block = BlockSection::of(part)->block();
      catalog.note_trouble(fmt::format("{}; what it held is {}",
                                       block ? block->path() + " is damaged" : "a block is missing",
                                       catalog.options.has_upstream ? "fetched again" : "now a hole"));
      catalog.removed.push_back(part);
      ++catalog.stored_revision;
      return true;
    });
  }
}

bool maintain(Catalog& catalog) {
  if (const Status cut = cut_due_heads(catalog); !cut.ok())
    note_failure(catalog, "the head is not cut", cut.error());
  const std::lock_guard only_one(catalog.maintaining);
  std::unique_lock lock(catalog.mutex);
  const std::optional<Pass> pass = begin_pass(catalog);
  if (!pass) return false;
  const std::uint64_t revision = catalog.revision;
  const bool has_begun = catalog.stream.has_begun();
  lock.unlock();

  const bool has_more = has_begun && build_and_retain(catalog, *pass);
  catalog.free_removed();

  lock.lock();
  catalog.weighed_revision = revision;
  if (has_more) return true;
  catalog.maintained_revision = revision;
  catalog.maintained_watermark = pass->watermark;
  catalog.maintained_at = pass->now;
  return false;
}

}  // namespace sketchcar
