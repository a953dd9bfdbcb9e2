// The input is a store's folder: the records of its manifest and of its tables, and its blocks. Checksums are
// made valid, so that the readers behind them are reached. A folder that is refused covers nothing. One that
// loads can be queried, merged, written to and saved again. Its answers may be nonsense, since only the
// checksums vouch for what a block says.

#include <xxhash.h>

#include <cstring>
#include <filesystem>

#include "precompute/blocks/block_file.h"
#include "precompute/blocks/section_format.h"
#include "precompute/manifest/manifest.pb.h"
#include "tests/fuzz/parts.h"
#include "tests/fuzz/store_scenarios.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"

namespace sketchcar::testing {
namespace {

enum Tag : std::uint8_t {
  kScenario = 1,
  kHasUpstream,
  kManifestRecord,
  kTableRecord,
  kBlockNumber,  // Of the next block.
  kBlock,
};

constexpr FileKind kManifest{"Sketchcar manifest", 1};
constexpr FileKind kTables{"Sketchcar tables", 1};

/// Reads a section as section_format.h lays it out. What lies outside it reads as empty, or as zeros.
class Sealer {
 public:
  Sealer(std::string& block, manifest::Section& record) : record_(record) {
    if (record.offset() <= block.size() && record.size() <= block.size() - record.offset())
      bytes_ = std::span(block).subspan(record.offset(), record.size());
  }

  void seal() {
    const auto header = item<section::Header>(record_.index_offset(), 0);
    const std::uint64_t series_at = record_.index_offset() + sizeof header;
    const std::uint64_t columns_at = series_at + header.series * sizeof(section::Series);
    if (record_.index_offset() > bytes_.size() || columns_at > bytes_.size()) return;
    for (std::size_t number = 0; number < header.series; ++number) {
      auto series = item<section::Series>(series_at, number);
      std::uint64_t sum = checksum(series.offset, series.bytes);
      for (std::size_t chunk = 0;
           chunk < std::min<std::size_t>(series.chunks, bytes_.size() / sizeof(section::ChunkEntry));
           ++chunk) {
        const auto column =
            item<section::TimeColumn>(columns_at, item<section::ChunkEntry>(series.offset, chunk).column);
        sum += checksum(column.offset, column.bytes);
      }
      series.checksum = static_cast<std::uint32_t>(sum);
      std::memcpy(bytes_.data() + series_at + number * sizeof series, &series, sizeof series);
    }
    record_.set_index_checksum(checksum(record_.index_offset(), bytes_.size() - record_.index_offset()));
  }

 private:
  std::span<const char> slice(std::uint64_t offset, std::uint64_t size) const {
    return offset <= bytes_.size() && size <= bytes_.size() - offset ? bytes_.subspan(offset, size)
                                                                     : std::span<char>();
  }
  std::uint64_t checksum(std::uint64_t offset, std::uint64_t size) const {
    const std::span<const char> found = slice(offset, size);
    return XXH3_64bits(found.data(), found.size());
  }
  template <typename T>
  T item(std::uint64_t array_offset, std::uint64_t index) const {
    std::array<char, sizeof(T)> raw{};
    std::ranges::copy(slice(array_offset + index * sizeof(T), sizeof(T)), raw.begin());
    return std::bit_cast<T>(raw);
  }

  manifest::Section& record_;
  std::span<char> bytes_;
};

struct Folder {
  std::vector<std::string> manifest_records;
  std::vector<std::string> table_records;
  std::map<std::uint64_t, std::string> blocks;

  void write(const std::string& path) {
    const BlockFolder names(path);
    for (std::string& bytes : manifest_records) {
      manifest::Record record;
      if (!record.ParseFromString(bytes)) continue;
      if (record.header().tables_file() != 0)
        write_file(names.path_of(record.header().tables_file()), kTables, table_records);
      if (!record.has_metric()) continue;
      for (auto* sections :
           {record.mutable_metric()->mutable_samples(), record.mutable_metric()->mutable_panes()}) {
        for (manifest::Section& one : *sections) {
          if (blocks.contains(one.block())) Sealer(blocks[one.block()], one).seal();
        }
      }
      bytes = record.SerializeAsString();
    }
    write_file(path + "/manifest", kManifest, manifest_records);
    for (const auto& [number, bytes] : blocks) write_whole(names.path_of(number), bytes);
  }

  static void write_file(const std::string& path, FileKind kind, const std::vector<std::string>& records) {
    std::string file = file_preamble(kind);
    for (const std::string& record : records) append_frame(record, 0, file);
    append_frame("", 0, file);
    write_whole(path, file);
  }
};

bool run(std::string_view input) {
  const std::optional<std::vector<Part>> parts = split_parts(input);
  if (!parts) return false;
  StoreOptions options{.memory_limit_bytes = 64 << 20, .folder = fresh_folder()};
  Folder folder;
  std::uint64_t number = 0;
  std::uint64_t block = 1;
  for (const Part& part : *parts) {
    switch (part.tag) {
      case kScenario: number = part.number; break;
      case kHasUpstream: options.has_upstream = part.number % 2 != 0; break;
      case kManifestRecord: folder.manifest_records.push_back(part.bytes); break;
      case kTableRecord: folder.table_records.push_back(part.bytes); break;
      case kBlockNumber: block = static_cast<std::uint32_t>(part.number); break;
      default: folder.blocks[block] = part.bytes;
    }
  }
  folder.write(options.folder);

  const StoreScenario& scenario = store_scenarios()[number % store_scenarios().size()];
  StoreRig rig(scenario.plan, kVersion3, options);
  rig.now = kScenarioEnd;
  const bool is_loaded = rig.manifest.load(kScenarioOrigin).ok();
  const bool is_mute = declines_scenario(rig.store, scenario);
  require(is_loaded || is_mute, "a manifest that is refused covers nothing");
  carry_on(rig, scenario);
  const bool is_intact = rig.store.take_troubles().empty();
  if (is_loaded && rig.checkpoint(kScenarioOrigin).ok()) {
    StoreRig again(scenario.plan, kVersion3, options);
    require_ok(again.manifest.load(kScenarioOrigin), "what was saved loads");
  }
  return !is_mute && is_intact;
}

/// With enough sections for a merge.
std::string seed_of(std::size_t scenario) {
  constexpr Millis kStretch = 10 * kMinute;
  const std::string& path = fresh_folder();
  StoreRig rig(store_scenarios()[scenario].plan, kVersion3, {.folder = path});
  Dataset data = scenario_samples(kScenarioEnd - 4 * kStretch, kScenarioEnd);
  const std::string& metric = store_scenarios()[scenario].plan.metrics.front().name;
  std::erase_if(data, [&](const auto& series) { return series.first.metric_name() != metric; });
  // Only a long chunk has a summary.
  std::vector<Sample>& dense = data[{{kNameLabel, metric}, {"pod", "3"}}];
  for (int i = 70; i > 0; --i) dense.push_back({kScenarioEnd - 6 * kMinute - i * kSecond, 1.0 + i % 3});
  for (Millis at = kScenarioEnd - 4 * kStretch; at < kScenarioEnd; at += kStretch) {
    rig.stream(data, {at + 1, at + kStretch});
    require_ok(rig.checkpoint(kScenarioOrigin), "a seed is saved");
  }

  std::vector<Part> parts = {{kScenario, Part::Kind::kVarint, scenario},
                             {kHasUpstream, Part::Kind::kVarint, 0}};
  for (const std::string& record : records_of(path + "/manifest", kManifest))
    parts.push_back({.tag = kManifestRecord, .bytes = record});
  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(path), {});
  for (const std::filesystem::path& file : files) {
    if (file.stem() == "manifest") continue;
    if (read_whole(file).starts_with(file_preamble(kTables))) {
      for (const std::string& record : records_of(file, kTables))
        parts.push_back({.tag = kTableRecord, .bytes = record});
      continue;
    }
    parts.push_back({kBlockNumber, Part::Kind::kVarint, std::stoull(file.filename())});
    parts.push_back({.tag = kBlock, .bytes = read_whole(file)});
  }
  return join_parts(parts);
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  inputs.reserve(store_scenarios().size());
  for (std::size_t scenario = 0; scenario < store_scenarios().size(); ++scenario)
    inputs.push_back(seed_of(scenario));
  return inputs;
}

}  // namespace

const FuzzTarget kBlocksTarget{"blocks", true, run, seeds};

}  // namespace sketchcar::testing
