#include "precompute/panes/pane_run.h"

#include <cstring>

namespace sketchcar {
namespace {

struct RunHeader {
  std::int64_t first;
  std::uint32_t count;
  std::uint32_t sketch_bytes;
};

}  // namespace

std::optional<PaneRun> PaneRun::take(std::string_view& bytes, const PaneLayout& layout, std::size_t level) {
  RunHeader header{};
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::size_t record_bytes = header.count * layout.record_bytes();
  const std::size_t end_bytes = layout.has_sketches() ? header.count * sizeof(std::uint32_t) : 0;
  const std::size_t size = sizeof header + record_bytes + end_bytes + header.sketch_bytes;
  if (bytes.size() < size) return std::nullopt;
  PaneRun run;
  run.layout_ = &layout;
  run.length_ = layout.length(level);
  run.first_ = header.first;
  run.count_ = header.count;
  run.records_ = bytes.data() + sizeof header;
  run.sketch_ends_ = run.records_ + record_bytes;
  run.sketches_ = {run.sketch_ends_ + end_bytes, header.sketch_bytes};
  bytes.remove_prefix(size);
  return run;
}

bool PaneRun::is_well_formed() const {
  if (first_ < kStartOfTime / length_ || first_ > kEndOfTime / length_ - count_) return false;
  if (!layout_->has_sketches()) return true;
  const DDSketch checker(layout_->plan().sketch_alpha);
  for (std::int64_t index = first_; index < end(); ++index) {
    if (sketch_end(index) < sketch_end(index - 1) || sketch_end(index) > sketches_.size()) return false;
    if (!sketch(index).empty() && !checker.check_packed(sketch(index)).ok()) return false;
  }
  return true;
}

std::uint32_t PaneRun::sketch_end(std::int64_t index) const {
  std::uint32_t end = 0;
  if (index >= first_)
    std::memcpy(&end, sketch_ends_ + static_cast<std::size_t>(index - first_) * sizeof end, sizeof end);
  return end;
}

std::string_view PaneRun::sketch(std::int64_t index) const {
  if (index < first_ || index >= end() || !layout_->has_sketches()) return {};
  const std::uint32_t from = sketch_end(index - 1);
  return sketches_.substr(from, sketch_end(index) - from);
}

PaneEncoder::PaneEncoder(const PaneLayout& layout) : layout_(layout), levels_(layout.levels()) {
  if (!layout.has_sketches()) return;
  for (Level& level : levels_) level.open_sketch.emplace(layout.plan().sketch_alpha);
}

void PaneEncoder::add(SampleSpan samples) {
  Level& finest = levels_.front();
  while (!samples.empty()) {
    const std::int64_t index = layout_.index_of(0, samples.times.front());
    const SampleSpan inside = samples.within(layout_.span_of(0, index));
    finest.open_index = index;
    finest.open = {WindowSummary::of(inside, layout_.plan().parts), are_plain(inside.values)};
    if (finest.open_sketch) finest.open_sketch->add(inside.values);
    close(0);
    samples = samples.slice(inside.size(), samples.size() - inside.size());
  }
}

void PaneEncoder::add(std::size_t level, std::int64_t index, const Pane& pane, std::string_view sketch) {
  if (pane.summary.empty()) return;
  Level& run = levels_[level];
  if (run.count == 0) run.first = index;
  run.count = static_cast<std::uint32_t>(index - run.first) + 1;
  run.records.resize((run.count - 1) * layout_.record_bytes());
  layout_.pack(pane, index * layout_.length(level), run.records);
  if (layout_.has_sketches()) {
    run.sketch_ends.resize(run.count - 1, static_cast<std::uint32_t>(run.sketches.size()));
    run.sketch_ends.push_back(static_cast<std::uint32_t>(run.sketches.append(sketch).size()));
  }
  if (level + 1 == levels_.size()) return;

  Level& coarser = levels_[level + 1];
  const std::int64_t parent = floor_div(index, layout_.length(level + 1) / layout_.length(level));
  if (coarser.open_index != parent) close(level + 1);
  coarser.open_index = parent;
  coarser.open.summary.append(pane.summary, layout_.plan().parts);
  coarser.open.is_plain &= pane.is_plain;
  if (coarser.open_sketch) coarser.open_sketch->add_packed(sketch);
}

void PaneEncoder::close(std::size_t level) {
  Level& run = levels_[level];
  if (!run.open_index) return;
  std::string sketch;
  if (run.open_sketch) {
    run.open_sketch->pack(sketch);
    run.open_sketch->clear();
  }
  add(level, *run.open_index, run.open, sketch);
  run.open_index.reset();
  run.open = {};
}

void PaneEncoder::finish(std::string& out) {
  out.clear();
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    close(level);
    Level& run = levels_[level];
    const RunHeader header{run.first, run.count, static_cast<std::uint32_t>(run.sketches.size())};
    out.append(reinterpret_cast<const char*>(&header), sizeof header).append(run.records);
    out.append(reinterpret_cast<const char*>(run.sketch_ends.data()),
               run.sketch_ends.size() * sizeof(std::uint32_t));
    out.append(run.sketches);
    run.count = 0;
    run.records.clear();
    run.sketch_ends.clear();
    run.sketches.clear();
  }
}

}  // namespace sketchcar
