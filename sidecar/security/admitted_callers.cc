#include "sidecar/security/admitted_callers.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <random>

#include "sidecar/storage/json_file.h"
#include "sidecar/support/log.h"

namespace sketchcar {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AdmittedCallers::Saved, salt, callers)

namespace {

constexpr JsonFile kFile{"callers", 1};
constexpr std::size_t kMostCallers = 1024;

}  // namespace

AdmittedCallers::AdmittedCallers(const DataFolder* folder) : folder_(folder) {
  std::random_device random;
  saved_.salt = fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
  if (folder == nullptr) return;
  saved_ =
      kFile.load<Saved>(*folder, [](const Saved& saved) { return saved.salt.size() < 100; }).value_or(saved_);
}

// A header may hold a password, so guessing is made slow, as far as a request can wait for it.
std::string AdmittedCallers::hash_of(const Identity::Digest& caller) const {
  constexpr int kRounds = 1000;
  Identity::Digest hash{};
  PKCS5_PBKDF2_HMAC(reinterpret_cast<const char*>(caller.data()), static_cast<int>(caller.size()),
                    reinterpret_cast<const unsigned char*>(saved_.salt.data()),
                    static_cast<int>(saved_.salt.size()), kRounds, EVP_sha256(),
                    static_cast<int>(hash.size()), hash.data());
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

bool AdmittedCallers::contains(const Identity::Digest& caller) const {
  const std::string hash = hash_of(caller);
  const std::lock_guard lock(mutex_);
  return std::ranges::count(saved_.callers, hash) > 0;
}

void AdmittedCallers::set(const Identity::Digest& caller, bool is_admitted) {
  const std::string hash = hash_of(caller);
  const std::lock_guard lock(mutex_);
  std::vector<std::string>& callers = saved_.callers;
  if ((std::ranges::count(callers, hash) > 0) == is_admitted) return;
  is_admitted ? callers.push_back(hash) : void(std::erase(callers, hash));
  if (callers.size() > kMostCallers) callers.erase(callers.begin() + 1);  // The first is Sketchcar itself.
  if (const Status status = folder_ != nullptr ? kFile.save(*folder_, saved_) : Status(); !status.ok())
    log_error("a restart would forget who has access: {}", status.error().message);
}

}  // namespace sketchcar
