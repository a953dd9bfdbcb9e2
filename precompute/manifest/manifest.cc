#include "precompute/manifest/manifest.h"

#include <unistd.h>

#include <algorithm>

#include "precompute/blocks/section.h"
#include "precompute/files/parse_message.h"
#include "precompute/files/record_file.h"
#include "precompute/maintenance/cutting.h"
#include "precompute/manifest/manifest_records.h"
#include "precompute/manifest/released_snapshot.h"
#include "precompute/manifest/tables_file.h"

namespace sketchcar {
namespace {

constexpr FileKind kManifest{"Sketchcar manifest", 1};

/// With no upstream the manifest is all that leads to the data, so there are two.
std::string copy_of(const std::string& path) { return path + ".copy"; }

/// Requires Catalog::mutex.
SavedStream stream_of(const Catalog& catalog) {
  SavedStream stream{catalog.stream.position(), catalog.stream_resumed_at, catalog.derived_until};
  // A load trusts all but the allowed lateness before the front, which one stray series may have moved.
  const Millis complete = catalog.complete_until(catalog.options.clock());
  if (catalog.options.has_upstream && complete > kStartOfTime)
    stream.position.front =
        std::min(stream.position.front, complete + catalog.options.ingest.allowed_lateness);
  return stream;
}

/// Requires Catalog::mutex.
Millis first_unsaved_time(const Metric& metric) {
  Millis first = metric.head ? metric.head->size.span.first : kEndOfTime;
  for (const Part& part : metric.samples) {
    if (BlockSection::of(part) == nullptr) first = std::min(first, part.span().first);
  }
  return first;
}

Result<manifest::Header> header_in(const std::string& path) {
  ASSIGN_OR_RETURN(RecordReader reader, RecordReader::open(path, kManifest));
  const bool is_found = reader.next() == RecordReader::Found::kRecord;
  const Result<manifest::Record> record = parse_message<manifest::Record>(is_found ? reader.record() : "");
  if (!record.ok() || !record->has_header()) return Error{ErrorCode::kCorrupt, "its header is damaged"};
  return record->header();
}

}  // namespace

/// What the store covered when the log was last turned over. A replay of the log goes on from there.
struct Manifest::Claims {
  SavedStream stream;
  std::map<std::string, TimeSet, std::less<>> held;
};

Manifest::Manifest(Store& store) : catalog_(store.catalog()) {}
Manifest::~Manifest() = default;

std::string Manifest::path() const { return catalog_.blocks.path() + "/manifest"; }

bool Manifest::exists() const {
  return access(path().c_str(), F_OK) == 0 || access(copy_of(path()).c_str(), F_OK) == 0;
}

std::string Manifest::saved_origin() const {
  const Result<manifest::Header> header = header_in(path());
  return header.ok() ? header->origin() : "";
}

Result<Manifest::Loaded> Manifest::load(std::string_view origin) {
  const std::lock_guard no_saving(saving_);
  const std::lock_guard no_maintenance(catalog_.maintaining);
  const bool is_there = access(path().c_str(), F_OK) == 0;
  Result<Loaded> loaded = load_file(is_there ? path() : copy_of(path()), origin);
  if (loaded.ok() || loaded.error().code != ErrorCode::kCorrupt) return loaded;
  Result<Loaded> copied = load_file(copy_of(path()), origin);
  return copied.ok() ? copied : loaded;
}

Result<Manifest::Loaded> Manifest::load_file(const std::string& file, std::string_view origin) {
  ASSIGN_OR_RETURN(const manifest::Header header, header_in(file));
  if (header.origin() != origin)
    return make_error(ErrorCode::kUnsupported, "it was saved with {}, and now there is {}", header.origin(),
                      origin);
  SavedState saved{.log_segment = header.log_segment()};
  ASSIGN_OR_RETURN(saved.stream, decode_stream(header));
  BlocksByNumber blocks;
  std::vector<std::pair<std::string, TimeSet>> points;
  RETURN_IF_ERROR(read_records(file, kManifest, [&](std::string_view bytes) -> Status {
    ASSIGN_OR_RETURN(const auto record, parse_message<manifest::Record>(bytes));
    if (record.has_metric()) {
      ASSIGN_OR_RETURN(saved.metrics.emplace_back(), decode_metric(record.metric(), catalog_.blocks, blocks));
    } else if (record.has_table()) {
      ASSIGN_OR_RETURN(points.emplace_back(record.table().identity(), TimeSet()).second,
                       decode_times(record.table().points()));
    }
    return {};
  }));

  tables_file_ = header.tables_file();
  TableLoader tables(catalog_, header.dialect());
  const Status has_cells =
      tables_file_ != 0 ? tables.read_file(catalog_.blocks.path_of(tables_file_)) : Status();
  for (auto& [identity, times] : points) {
    if (Table* table = tables.find(identity); table != nullptr && has_cells.ok())
      saved.tables.emplace_back(table, std::move(times));
  }
  if (!has_cells.ok()) {
    const std::lock_guard lock(catalog_.mutex);
    catalog_.note_trouble("the saved tables are not loaded: " + has_cells.error().message);
  }

  std::set<std::uint64_t> kept{tables_file_};
  for (const auto& [number, block] : blocks) {
    kept.insert(number);
    const std::lock_guard lock(listing_);
    if (block) listed_.push_back(block);
  }
  catalog_.blocks.remove_earlier_files(kept);
  return adopt(std::move(saved));
}

Result<Manifest::Loaded> Manifest::load_snapshot(const std::string& path, std::string_view origin) {
  const std::lock_guard no_maintenance(catalog_.maintaining);
  ASSIGN_OR_RETURN(SavedState saved, read_released_snapshot(catalog_, path, origin));
  return adopt(std::move(saved));
}

Manifest::Loaded Manifest::adopt(SavedState saved) {
  const auto is_named = [](const SavedMetric& metric) { return !metric.name.empty(); };
  const Loaded loaded{saved.log_segment,
                      static_cast<std::size_t>(std::ranges::count_if(saved.metrics, is_named)),
                      saved.tables.size()};
  restore(catalog_, std::move(saved));
  catalog_.free_removed();
  return loaded;
}

void Manifest::remove_all() {
  unlink(copy_of(path()).c_str());
  unlink(path().c_str());
  catalog_.blocks.remove_earlier_files({});
}

Status Manifest::checkpoint(std::string_view origin, const std::function<Result<std::int64_t>()>& begin) {
  const std::lock_guard only_one(saving_);
  ASSIGN_OR_RETURN(const std::int64_t log_segment, begin());
  Claims claims;
  {
    const std::lock_guard no_writes(catalog_.writes);
    const std::lock_guard lock(catalog_.mutex);
    claims.stream = stream_of(catalog_);
    for (const auto& [name, metric] : catalog_.metrics) claims.held.emplace(name, metric->held);
  }
  RETURN_IF_ERROR(cut_all_heads(catalog_));
  // With no upstream, what maintenance gives up from here on might be missing from both the tables and the
  // blocks.
  const std::lock_guard no_maintenance(catalog_.maintaining);
  RETURN_IF_ERROR(save_tables_file());
  return write(origin, log_segment, catalog_.options.has_upstream ? nullptr : &claims);
}

Status Manifest::save(std::string_view origin) {
  const std::lock_guard only_one(saving_);
  return write(origin, 0, nullptr);
}

Status Manifest::save_tables_file() {
  const std::shared_ptr<const PlanInForce> plan = catalog_.current_plan();
  const auto set_saved = [&](bool is_saved) {
    const std::lock_guard lock(catalog_.mutex);
    for (const auto& table : plan->tables) table->saved = is_saved ? table->progress.built : TimeSet();
  };
  if (tables_file_ != 0) old_tables_files_.push_back(std::exchange(tables_file_, 0));
  tables_bytes_ = 0;
  set_saved(false);
  if (plan->tables.empty()) return {};
  RETURN_IF_ERROR(catalog_.blocks.create());
  const std::uint64_t number = catalog_.blocks.take_number();
  ASSIGN_OR_RETURN(tables_bytes_, save_tables(*plan, catalog_.blocks.path_of(number)));
  tables_file_ = number;
  set_saved(true);
  return {};
}

Status Manifest::write(std::string_view origin, std::int64_t log_segment, const Claims* at_checkpoint) {
  std::vector<std::string> records;
  std::vector<SavedMetric> metrics;
  manifest::Record record;
  // A write stores its samples before it withdraws the panes that they spoil, so none may be half done.
  std::unique_lock no_writes(catalog_.writes);
  std::unique_lock lock(catalog_.mutex);
  no_writes.unlock();
  const std::uint64_t revision = catalog_.stored_revision;
  const std::uint64_t discards = catalog_.discards;
  manifest::Header& header = *record.mutable_header();
  header.set_origin(origin.data(), origin.size());
  header.set_dialect(dialect_text(catalog_.plan->dialect));
  header.set_log_segment(log_segment);
  header.set_tables_file(tables_file_);
  encode_stream(at_checkpoint != nullptr ? at_checkpoint->stream : stream_of(catalog_), header);
  header.set_derived_until(catalog_.derived_until);
  records.push_back(record.SerializeAsString());
  for (const auto& table : catalog_.plan->tables) {
    record.Clear();
    record.mutable_table()->set_identity(table_identity(table->plan));
    encode_times(table->saved, *record.mutable_table()->mutable_points());
    records.push_back(record.SerializeAsString());
  }
  for (const auto& [name, metric] : catalog_.metrics) {
    SavedMetric& saved = metrics.emplace_back(metric->name, metric->held, metric->samples, metric->layout,
                                              metric->panes, metric->asking, metric->evicted_until,
                                              metric->arrivals.queue_starts, metric->has_histograms);
    if (at_checkpoint == nullptr) {
      saved.held.remove({first_unsaved_time(*metric), kEndOfTime});
    } else {
      const auto before = at_checkpoint->held.find(name);
      saved.held = saved.held.intersection(before != at_checkpoint->held.end() ? before->second
                                                                               : at_checkpoint->held.at(""));
    }
  }
  lock.unlock();

  BlocksByNumber blocks;
  for (const SavedMetric& metric : metrics) {
    record.Clear();
    encode_metric(metric, *record.mutable_metric(), blocks);
    records.push_back(record.SerializeAsString());
  }
  // A failure may leave either manifest on disk, so until both are replaced the blocks of both stay.
  for (const auto& [number, block] : blocks) {
    if (block->is_listed) continue;
    RETURN_IF_ERROR(block->sync());
    block->is_listed = true;
    const std::lock_guard listing(listing_);
    listed_.push_back(block);
  }
  RETURN_IF_ERROR(catalog_.blocks.create());
  RETURN_IF_ERROR(write_records(path(), kManifest, records));
  if (catalog_.options.has_upstream) unlink(copy_of(path()).c_str());
  if (!catalog_.options.has_upstream) RETURN_IF_ERROR(write_records(copy_of(path()), kManifest, records));

  for (const std::uint64_t number : std::exchange(old_tables_files_, {}))
    unlink(catalog_.blocks.path_of(number).c_str());
  const std::lock_guard listing(listing_);
  for (const auto& block : listed_) block->is_listed = blocks.contains(block->number);
  std::erase_if(listed_, [](const auto& block) { return !block->is_listed; });
  saved_revision_ = revision;
  saved_discards_ = discards;
  return {};
}

Manifest::Lag Manifest::lag() const {
  const std::lock_guard lock(catalog_.mutex);
  if (catalog_.discards != saved_discards_) return Lag::kListsDiscarded;
  return catalog_.stored_revision != saved_revision_ ? Lag::kLacksChanges : Lag::kNone;
}

std::size_t Manifest::superseded_bytes() const {
  const std::lock_guard lock(listing_);
  std::size_t bytes = 0;
  for (const auto& block : listed_) bytes += block.use_count() == 1 ? block->bytes.size() : 0;
  return bytes;
}

}  // namespace sketchcar
