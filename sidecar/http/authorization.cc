#include "sidecar/http/authorization.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>

#include "promql/model/ascii.h"
#include "promql/model/splitting.h"

namespace sketchcar {
namespace {

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string base64(std::string_view text) {
  std::string encoded(4 * ((text.size() + 2) / 3) + 1, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()), bytes_of(text),
                  static_cast<int>(text.size()));
  encoded.pop_back();
  return encoded;
}

// Digests have one length, so comparing them hides the secret's length too.
bool equal_in_constant_time(std::string_view a, std::string_view b) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> of_a{};
  std::array<unsigned char, SHA256_DIGEST_LENGTH> of_b{};
  return SHA256(bytes_of(a), a.size(), of_a.data()) != nullptr &&
         SHA256(bytes_of(b), b.size(), of_b.data()) != nullptr &&
         CRYPTO_memcmp(of_a.data(), of_b.data(), of_a.size()) == 0;
}

}  // namespace

std::string authorization_for(const Credentials& credentials) {
  if (credentials.user.empty()) return "Bearer " + credentials.secret.get();
  return "Basic " + base64(credentials.user + ':' + credentials.secret.get());
}

bool shows(std::string_view authorization, const Credentials& credentials) {
  const std::string whole = authorization_for(credentials);
  std::string_view expected = whole;
  const std::string_view scheme = take_until(expected, ' ');
  if (!equals_ignoring_case(take_until(authorization, ' '), scheme)) return false;
  return equal_in_constant_time(trim_blanks(authorization), expected);
}

}  // namespace sketchcar
