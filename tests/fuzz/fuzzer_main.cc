// libFuzzer's hooks. `--target=NAME` picks the target, and `--seed=FOLDER` first writes its seeds there.
// libFuzzer leaves alone the arguments that start with two dashes.

#include <bit>
#include <cstdlib>
#include <limits>
#include <random>

#include "tests/fuzz/parts.h"
#include "tests/fuzz/support.h"
#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace sketchcar::testing {
namespace {

const FuzzTarget* chosen = nullptr;

std::string option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return std::string(argument.substr(prefix.size()));
  }
  return {};
}

void mutate_bytes(std::string& bytes, std::size_t room) {
  const std::size_t size = bytes.size();
  bytes.resize(size + room);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
}

std::uint64_t mutated_varint(std::uint64_t number, std::minstd_rand& dice) {
  const std::uint64_t power = std::uint64_t{1} << dice() % 64;
  // Twice, for zigzag. A multiple of an hour keeps a time on the grid of its table or stream.
  const std::uint64_t hours = 2 * kHour * (power >> 24);
  const std::uint64_t choices[] = {dice() % 8,
                                   number + dice() % 9 - 4,
                                   number ^ power,
                                   power,
                                   power - 1,
                                   0 - dice() % 4,
                                   number + hours,
                                   number - hours,
                                   number + 120'000 * (dice() % 21) - 1'200'000};
  return choices[dice() % std::size(choices)];
}

std::uint64_t mutated_double(std::uint64_t bits, std::minstd_rand& dice) {
  using Limits = std::numeric_limits<double>;
  const double choices[] = {0,
                            -1,
                            Limits::max(),
                            Limits::denorm_min(),
                            Limits::infinity(),
                            Limits::quiet_NaN(),
                            stale_marker(),
                            std::bit_cast<double>(bits ^ std::uint64_t{1} << dice() % 64)};
  return std::bit_cast<std::uint64_t>(choices[dice() % std::size(choices)]);
}

/// Changes one field at any depth, or now and then the bytes of a message as they lie.
void mutate_message(std::string& message, std::minstd_rand& dice) {
  std::optional<std::vector<Part>> parts = dice() % 16 == 0 ? std::nullopt : split_parts(message);
  if (!parts || parts->empty()) return mutate_bytes(message, 64);
  const auto any = [&] { return parts->begin() + static_cast<std::ptrdiff_t>(dice() % parts->size()); };
  const auto part = any();
  switch (dice() % 20) {
    case 0: parts->erase(part); break;
    case 1: parts->insert(any(), Part(*part)); break;
    case 2: std::swap(*part, *any()); break;
    case 3: part->tag = static_cast<std::uint32_t>(1 + dice() % 10); break;
    default:
      if (part->kind == Part::Kind::kBytes) mutate_message(part->bytes, dice);
      part->number =
          (part->kind == Part::Kind::kVarint ? mutated_varint : mutated_double)(part->number, dice);
  }
  message = join_parts(*parts);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  const std::span arguments(*words, static_cast<std::size_t>(*count));
  for (const FuzzTarget* target : kFuzzTargets) {
    if (target->name == option(arguments, "--target=")) chosen = target;
  }
  if (chosen == nullptr) {
    for (const FuzzTarget* target : kFuzzTargets) fmt::print("{}\n", target->name);
    std::exit(option(arguments, "--target=").empty() ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  if (const std::string folder = option(arguments, "--seed="); !folder.empty()) {
    int number = 0;
    for (const std::string& seed : chosen->seeds())
      write_whole(fmt::format("{}/seed-{}", folder, ++number), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  if (!chosen->takes_parts) return LLVMFuzzerMutate(data, size, max_size);
  std::minstd_rand dice(seed);
  std::string input(data, data + size);
  mutate_message(input, dice);
  return input.size() > max_size ? size : std::ranges::copy(input, data).out - data;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)

}  // namespace sketchcar::testing
