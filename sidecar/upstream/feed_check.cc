#include "sidecar/upstream/feed_check.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "promql/model/time_text.h"
#include "sidecar/http/url.h"
#include "sidecar/support/log.h"
#include "sidecar/upstream/relabeling.h"

namespace sketchcar {
namespace {

constexpr std::string_view kWriteRoute = "/api/v1/write";
/// Prometheus waits 5s before it finds its targets, and up to 5s between retries.
constexpr Millis kSenderPauses = 10 * kSecond;
/// An agent that feeds both servers flushes about once a second.
constexpr Millis kOtherSenderWait = 3 * kSecond;

std::string host_of(const ServerUrl& url) {
  std::string_view rest = url.origin;
  rest.remove_prefix(rest.find("://") + 3);
  return std::string(rest.starts_with('[') ? rest.substr(1, rest.find(']') - 1)
                                           : rest.substr(0, rest.find(':')));
}

// Connecting a datagram socket only chooses a route, and sends nothing.
std::optional<std::string> address_facing(const ServerUrl& peer, int family) {
  const addrinfo wanted{.ai_family = family, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host_of(peer).c_str(), std::to_string(peer.port).c_str(), &wanted, &found) != 0)
    return std::nullopt;
  const int probe = socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  auto* const address = reinterpret_cast<sockaddr*>(&own);
  std::array<char, NI_MAXHOST> host{};
  const bool is_known = probe >= 0 && connect(probe, found->ai_addr, found->ai_addrlen) == 0 &&
                        getsockname(probe, address, &size) == 0 &&
                        getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0;
  if (probe >= 0) close(probe);
  freeaddrinfo(found);
  return is_known ? std::optional<std::string>(host.data()) : std::nullopt;
}

std::string reachable_host(const Settings& settings) {
  const std::string& host = settings.listen.host;
  if (host != "0.0.0.0" && host != "::") return host;
  const Result<ServerUrl> upstream = ServerUrl::parse(settings.upstream.value_or(UpstreamSettings()).url);
  if (upstream.ok()) {
    if (const auto facing = address_facing(*upstream, host == "::" ? AF_UNSPEC : AF_INET)) return *facing;
  }
  std::array<char, NI_MAXHOST> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

std::string shown_url(const RemoteWriteEntry& entry) {
  const Result<ServerUrl> url = ServerUrl::parse(entry.url.substr(0, entry.url.find('?')));
  return url.ok() ? url->without_credentials() : "another address";
}

std::string_view cause_of_refusal(int status) {
  switch (status) {
    case 401: return "they lack the credentials of security.write";
    case 403: return "their X-Scope-OrgID is not security.tenant";
    case 413: return "they exceed limits.max_body_bytes or limits.max_decoded_bytes";
    case 415: return "their Content-Type or Content-Encoding is unknown";
    default: return "the sender's log has the cause";
  }
}

}  // namespace

std::string remote_write_block(const Settings& settings, int port) {
  std::string host = reachable_host(settings);
  if (host.find(':') != std::string::npos) host = "[" + host + "]";
  const SecuritySettings& security = settings.security;
  std::string block = fmt::format("remote_write:\n  - url: {}://{}:{}{}",
                                  security.has_tls() ? "https" : "http", host, port, kWriteRoute);
  if (security.write) {
    block += security.write->user.empty() ? "\n    authorization: {credentials_file: FILE}"
                                          : "\n    basic_auth: {username: USER, password_file: FILE}";
  }
  return block +
         "\n# Start Prometheus with --storage.remote.flush-deadline=5s. Without it, a stop or a reload can "
         "hang"
         "\n# for minutes while Sketchcar is down.";
}

std::vector<std::string> flaws_of(const RemoteWriteEntry& entry, const IngestSettings& ingest) {
  std::vector<std::string> flaws;
  if (entry.sample_age_limit > 0) {
    flaws.push_back(
        fmt::format("has a sample_age_limit of {}, so it drops samples after an outage; remove that",
                    format_duration(entry.sample_age_limit)));
  }
  if (entry.batch_send_deadline >= ingest.allowed_lateness) {
    flaws.push_back(
        fmt::format("may hold samples for {}; set its batch_send_deadline below ingest.allowed_lateness ({})",
                    format_duration(entry.batch_send_deadline), format_duration(ingest.allowed_lateness)));
  }
  return flaws;
}

void FeedCheck::read(const UpstreamFacts& facts, Millis now) {
  if (!facts.shows_config || entries_ == facts.remote_writes) return;
  entries_ = facts.remote_writes;
  is_fed_ = has_warned_of_silence_ = false;
  Millis longest_batch = 0;
  for (const RemoteWriteEntry& entry : facts.remote_writes) {
    longest_batch = std::max(longest_batch, entry.batch_send_deadline);
    if (!names_port(entry, port_)) continue;
    for (const std::string& flaw : flaws_of(entry, settings_.ingest))
      log_warning("upstream's remote_write to {} {}", shown_url(entry), flaw);
  }
  deadline_ = now + (facts.remote_writes.empty() ? kOtherSenderWait
                                                 : 2 * facts.scrape_interval + longest_batch + kSenderPauses);
}

void FeedCheck::observe(std::optional<Millis> stream_time, const WriteCounts& writes, Millis now) {
  // A snapshot brings a stream time with it, so only an advance shows that samples arrive.
  const Millis time = stream_time.value_or(kStartOfTime);
  const bool has_advanced = time > std::exchange(last_stream_time_, time).value_or(kEndOfTime);
  if (has_advanced && !std::exchange(is_fed_, true)) log_info("samples are arriving by remote write");
  if (!is_fed_ && now >= deadline_ && !std::exchange(has_warned_of_silence_, true)) {
    log_warning("no samples have arrived: {}. Until they do, recent times are answered by upstream",
                cause_of_silence(writes));
  }
  if (is_fed_ || has_warned_of_silence_) earlier_writes_ = writes;
}

// A 503 is left out: every start has a few, and senders retry them.
std::optional<std::string> FeedCheck::refusals_among(const WriteCounts& writes) const {
  std::string refusals;
  for (const auto& [status, total] : writes) {
    const auto earlier = earlier_writes_.find(status);
    const std::uint64_t count = total - (earlier == earlier_writes_.end() ? 0 : earlier->second);
    if (status / 100 != 4 || count == 0) continue;
    refusals += fmt::format("{}{} with {} ({})", refusals.empty() ? "" : ", ", count, status,
                            cause_of_refusal(status));
  }
  if (refusals.empty()) return std::nullopt;
  return "writes were refused, " + refusals;
}

// Refused writes may be another sender's, so they replace a guess but not a fault that is certain.
std::string FeedCheck::cause_of_silence(const WriteCounts& writes) const {
  const std::optional<std::string> refusals = refusals_among(writes);
  const std::vector<RemoteWriteEntry> entries = entries_.value_or(std::vector<RemoteWriteEntry>());
  if (entries.empty())
    return refusals.value_or(
        "upstream has no remote_write entry; add one, unless another sender feeds this sidecar");
  std::string others;
  for (const RemoteWriteEntry& entry : entries) {
    others += (others.empty() ? "" : ", ") + shown_url(entry);
    const Result<ServerUrl> url = ServerUrl::parse(entry.url);
    if (!url.ok() || url->port != port_) continue;
    const std::string subject = "upstream writes to " + shown_url(entry);
    if (url->path != kWriteRoute) return fmt::format("{}, but the route is {}", subject, kWriteRoute);
    if (const bool has_tls = settings_.security.has_tls(); url->origin.starts_with("https") != has_tls)
      return subject + ", but this sidecar speaks " + (has_tls ? "HTTPS" : "plain HTTP");
    if (is_loopback(settings_.listen.host) && !is_loopback(host_of(*url))) {
      return fmt::format("{}, but this sidecar listens only on {}; set `listen`", subject,
                         settings_.listen.host);
    }
    return refusals.value_or(
        subject + "; check that it has targets, and that this address leads here from where it runs");
  }
  return refusals.value_or("no remote_write entry of upstream seems to point here; it writes to " + others);
}

}  // namespace sketchcar
