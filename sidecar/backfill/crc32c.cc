#include "sidecar/backfill/crc32c.h"

#include <array>
#include <cstring>

namespace sketchcar {
namespace {

constexpr std::array<std::uint32_t, 256> kRemainders = [] {
  constexpr std::uint32_t kReversedPolynomial = 0x82f63b78;
  std::array<std::uint32_t, 256> remainders{};
  for (std::uint32_t byte = 0; byte < remainders.size(); ++byte) {
    std::uint32_t remainder = byte;
    for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ ((remainder & 1) * kReversedPolynomial);
    remainders[byte] = remainder;
  }
  return remainders;
}();

#ifdef __x86_64__
/// Leaves in `bytes` the few that do not fill a word.
[[gnu::target("sse4.2")]] std::uint32_t take_words(std::uint32_t start, std::string_view& bytes) {
  std::uint64_t crc = start;
  const std::size_t size = bytes.size() / 8 * 8;
  for (std::size_t at = 0; at < size; at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, sizeof word);
    crc = __builtin_ia32_crc32di(crc, word);
  }
  bytes.remove_prefix(size);
  return static_cast<std::uint32_t>(crc);
}
#endif

}  // namespace

std::uint32_t crc32c(std::string_view bytes) {
  std::uint32_t crc = ~std::uint32_t{0};
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) crc = take_words(crc, bytes);
#endif
  for (const char byte : bytes)
    crc = (crc >> 8) ^ kRemainders[(crc ^ static_cast<std::uint8_t>(byte)) & 0xff];
  return ~crc;
}

}  // namespace sketchcar
