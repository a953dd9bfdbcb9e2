#include "sidecar/http/connections.h"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <system_error>
#include <utility>

#include "sidecar/support/log.h"

namespace sketchcar {
namespace {

constexpr std::chrono::milliseconds kTick(100);
constexpr std::chrono::minutes kIdleLimit(10);   // Longer than clients keep a connection.
constexpr std::chrono::seconds kStallLimit(30);  // Without progress, inside a request or a response.
constexpr std::chrono::seconds kSlowTransfer(1);
constexpr std::chrono::seconds kVerySlowTransfer(5);

/// A forwarded request takes descriptors of its own, and so does the data folder.
std::size_t most_connections(std::size_t configured) {
  rlimit limit{RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur / 2 < configured)
    log_warning(
        "the process may open only {} files, so it keeps {} connections open and not the {} of "
        "limits.max_connections; raise its `ulimit -n`",
        limit.rlim_cur, limit.rlim_cur / 2, configured);
  return limit.rlim_cur / 2;
}

}  // namespace

Connections::Connections(const Live<std::size_t>& limit, QueryBudget& memory, std::size_t bytes_each,
                         Serve serve)
    : limit_(limit),
      descriptor_limit_(most_connections(limit)),
      memory_(memory),
      bytes_each_(bytes_each),
      serve_(std::move(serve)),
      hang_ups_(epoll_create1(EPOLL_CLOEXEC)) {
  if (hang_ups_ < 0) throw std::system_error(errno, std::generic_category(), "epoll_create1");
  watcher_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

Connections::~Connections() {
  stop();
  watcher_ = {};
  close(hang_ups_);
}

void Connections::start(int socket) {
  const Status admitted = admit(socket);
  if (admitted.ok()) return;
  close(socket);
  if (refusals_.is_due()) log_warning("refused a connection: {}", admitted.error().message);
}

Status Connections::admit(int socket) {
  std::map<std::uint64_t, Open> admitted;
  const std::uint64_t id = next_id_++;
  Open& open = admitted.try_emplace(id, socket, memory_).first->second;
  if (!open.memory.try_add(bytes_each_)) {
    make_way();
    RETURN_IF_ERROR(open.memory.add(bytes_each_));
  }
  const std::lock_guard lock(mutex_);
  const std::size_t limit = std::min(limit_.get(), descriptor_limit_);
  if (open_.size() >= limit && !cut_longest_wait()) {
    return make_error(ErrorCode::kUnavailable,
                      "{} are busy, which is limits.max_connections or half the limit on open files", limit);
  }
  try {
    open.thread = std::thread([this, id, &peer = open.peer] {
      serve_(peer);
      finish(id);
    });
  } catch (const std::system_error& error) {
    return make_error(ErrorCode::kUnavailable, "cannot start a thread: {}", error.what());
  }
  open_.merge(admitted);
  epoll_event wanted{.events = EPOLLRDHUP | EPOLLONESHOT, .data = {.u64 = id}};
  epoll_ctl(hang_ups_, EPOLL_CTL_ADD, socket, &wanted);
  return {};
}

void Connections::finish(std::uint64_t id) {
  std::thread previous;
  {
    // Closing under the lock keeps cut() from shutting down a descriptor that has been reused.
    const std::lock_guard lock(mutex_);
    const auto ended = open_.extract(id);
    close(ended.mapped().peer.socket());
    previous = std::exchange(last_finished_, std::move(ended.mapped().thread));
    finished_.notify_all();
  }
  if (previous.joinable()) previous.join();
}

void Connections::watch(const std::stop_token& stop) {
  std::array<epoll_event, 64> events{};
  for (Steady::time_point next_round; !stop.stop_requested();) {
    const int count = epoll_wait(hang_ups_, events.data(), events.size(), kTick.count());
    const std::lock_guard lock(mutex_);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      const std::uint64_t id = event.data.u64;
      if (const auto found = open_.find(id); found != open_.end())
        found->second.peer.departure_.request_stop();
    }
    if (Steady::now() < next_round) continue;
    next_round = Steady::now() + kTick;
    cut_stalled();
    cut_for_memory();
  }
}

void Connections::cut(Open& open) {
  open.is_cut = true;
  open.peer.must_close_ = true;
  shutdown(open.peer.socket(), SHUT_RDWR);
}

void Connections::cut_stalled() {
  const Steady::time_point now = Steady::now();
  for (auto& [id, open] : open_) {
    const Steady::time_point waits_since = open.peer.waits_since_;
    if (waits_since < now - (open.peer.phase_ == Peer::Phase::kIdle ? kIdleLimit : kStallLimit)) cut(open);
  }
}

// Writes and small queries wait for room, and come before any slow peer. A large query that was refused can
// go upstream, so less is given up for the next.
void Connections::cut_for_memory() {
  const bool is_urgent = memory_.is_awaited();
  if (!memory_.take_refusals() && !is_urgent) return;
  const Steady::time_point slow_before = Steady::now() - (is_urgent ? kSlowTransfer : kVerySlowTransfer);
  const auto cut_slow = [&](const auto& is_in_the_way) {
    std::size_t count = 0;
    for (auto& [id, open] : open_) {
      const Peer& peer = open.peer;
      const bool is_slow = peer.waits_since_.load() != Peer::kNever && peer.phase_began_.load() < slow_before;
      if (open.is_cut || !is_slow || !is_in_the_way(peer)) continue;
      cut(open);
      ++count;
    }
    return count;
  };
  const std::size_t transfers = cut_slow(
      [&](const Peer& peer) { return peer.phase_ != Peer::Phase::kIdle && (is_urgent || peer.holds_much_); });
  if (transfers > 0) {
    if (cuts_.is_due())
      log_warning("cut off slow uploads or readers, since others need their share of storage.memory_limit");
  } else if (is_urgent || open_.size() * bytes_each_ > memory_.bytes() / 4) {
    cut_slow([](const Peer& peer) { return peer.phase_ == Peer::Phase::kIdle; });
  }
}

bool Connections::make_way() {
  const std::lock_guard lock(mutex_);
  return cut_longest_wait();
}

bool Connections::cut_longest_wait() {
  Open* longest = nullptr;
  Steady::time_point earliest = Peer::kNever;
  for (auto& [id, open] : open_) {
    const Steady::time_point began = open.peer.phase_began_;
    if (open.is_cut || open.peer.phase_ == Peer::Phase::kWorking || began >= earliest) continue;
    if (open.peer.phase_ == Peer::Phase::kSending && open.peer.waits_since_.load() == Peer::kNever) continue;
    longest = &open;
    earliest = began;
  }
  if (longest != nullptr) cut(*longest);
  return longest != nullptr;
}

// One that has stalled is not waited for.
bool Connections::is_any_busy() const {
  const Steady::time_point stalled_before = Steady::now() - 2 * kSlowTransfer;
  return std::any_of(open_.begin(), open_.end(), [&](const auto& entry) {
    const Peer& peer = entry.second.peer;
    return peer.phase_ != Peer::Phase::kIdle && peer.waits_since_.load() > stalled_before;
  });
}

bool Connections::drain(std::chrono::milliseconds limit) {
  const Steady::time_point deadline = Steady::now() + limit;
  std::unique_lock lock(mutex_);
  for (auto& [id, open] : open_) open.peer.must_close_ = true;
  // A request may have arrived that its thread has yet to see.
  finished_.wait_for(lock, kTick, [this] { return open_.empty(); });
  while (is_any_busy()) {
    if (Steady::now() >= deadline) return false;
    finished_.wait_for(lock, kTick);
  }
  return true;
}

void Connections::stop() {
  std::unique_lock lock(mutex_);
  const auto none_left = [this] { return open_.empty(); };
  for (auto& [id, open] : open_) {
    open.peer.must_close_ = true;
    open.peer.departure_.request_stop();
    shutdown(open.peer.socket(), SHUT_RD);
  }
  finished_.wait_for(lock, std::chrono::seconds(2), none_left);
  for (auto& [id, open] : open_) cut(open);
  finished_.wait(lock, none_left);
  if (last_finished_.joinable()) last_finished_.join();
}

}  // namespace sketchcar
