#include "tests/fuzz/support.h"

#include <zstd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

#include "promql/eval/answer_json.h"
#include "tests/precompute/scratch_folder.h"

namespace sketchcar::testing {

void require(bool holds, std::string_view property, std::string_view detail) {
  if (!holds) throw std::logic_error(fmt::format("it is not so that {}. {}", property, detail));
}

std::string checked_answer(const Result<Answer>& answer, const AccuracyTarget& target) {
  if (!answer.ok()) {
    require(!answer.error().message.empty(), "a refusal gives a reason");
    return "declined";
  }
  const Guarantee& stated = answer->guarantee;
  require(stated.relative >= 0 && stated.relative <= target.relative && stated.delta <= target.delta,
          "the stated bound is within the target");
  std::set<Labels> seen;
  for (std::size_t row = 0; row < answer->matrix.rows(); ++row)
    require(seen.insert(answer->matrix.labels(row)).second, "no series comes twice");
  return fmt::format("{} within {}", to_json(*answer), stated.relative);
}

const std::string& fresh_folder() {
  static const ScratchFolder folder;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
    std::filesystem::remove_all(entry);
  return folder.path();
}

std::string read_whole(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  require(file.is_open(), "the file can be read", path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void write_whole(const std::string& path, std::string_view bytes) {
  require(static_cast<bool>(std::ofstream(path, std::ios::binary) << bytes), "the file can be written", path);
}

std::vector<std::string> records_of(const std::string& path, FileKind kind) {
  Result<RecordReader> reader = RecordReader::open(path, kind);
  require_ok(reader, "the example opens");
  std::vector<std::string> records;
  while (reader->next() == RecordReader::Found::kRecord && !reader->record().empty())
    records.emplace_back(reader->record());
  return records;
}

std::vector<std::string> raw_strings_in(const std::string& path) {
  const std::string source = read_whole(path);
  std::vector<std::string> texts;
  for (std::size_t at = 0; (at = source.find("R\"(", at)) != std::string::npos;) {
    at += 3;
    texts.push_back(source.substr(at, source.find(")\"", at) - at));
  }
  return texts;
}

std::string zstd_of(std::string_view plain) {
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  return packed;
}

}  // namespace sketchcar::testing
