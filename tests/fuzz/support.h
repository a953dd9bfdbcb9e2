#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "precompute/files/record_file.h"
#include "promql/eval/evaluator.h"

namespace sketchcar::testing {

/// Throws unless `holds`, which fails a replay and stops a fuzzer.
void require(bool holds, std::string_view property, std::string_view detail = {});

template <typename Outcome>
void require_ok(const Outcome& outcome, std::string_view property) {
  require(outcome.ok(), property, outcome.ok() ? "" : outcome.error().message);
}

/// The answer as the API would give it, with its bound, or else "declined". Requires what holds whatever the
/// data: no series comes twice, the bound is within the target, and a refusal gives a reason.
std::string checked_answer(const Result<Answer>& answer, const AccuracyTarget& target);

/// An empty folder, removed when the process ends. Each call empties the same one.
const std::string& fresh_folder();
std::string read_whole(const std::string& path);
void write_whole(const std::string& path, std::string_view bytes);
/// The records of a saved example, after its preamble.
std::vector<std::string> records_of(const std::string& path, FileKind kind);
/// The raw string literals in a source file, which is where tests keep their queries and documents.
std::vector<std::string> raw_strings_in(const std::string& path);

std::string zstd_of(std::string_view plain);

}  // namespace sketchcar::testing
