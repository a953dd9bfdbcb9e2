#pragma once

#include <atomic>
#include <chrono>
#include <stop_token>

namespace sketchcar {

/// What the thread that serves a connection tells the one that watches over them all.
class Peer {
 public:
  using Steady = std::chrono::steady_clock;
  enum class Phase { kIdle, kReceiving, kWorking, kSending };

  /// The serving thread is blocked on the socket for as long as this lives.
  class Wait {
   public:
    explicit Wait(Peer& peer) : peer_(peer) { peer.waits_since_ = Steady::now(); }
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() { peer_.waits_since_ = kNever; }

   private:
    Peer& peer_;
  };

  explicit Peer(int socket) : socket_(socket) {}

  int socket() const { return socket_; }
  std::stop_token departure() const { return departure_.get_token(); }
  void enter(Phase phase) {
    phase_began_ = Steady::now();
    phase_ = phase;
  }
  /// Whether cutting off its transfer would make room for a large query.
  void set_holds_much(bool holds_much) { holds_much_ = holds_much; }
  /// Then the next response is the last.
  bool must_close() const { return must_close_; }

 private:
  friend class Connections;
  static constexpr Steady::time_point kNever = Steady::time_point::max();

  const int socket_;
  std::stop_source departure_;
  std::atomic<Phase> phase_ = Phase::kIdle;
  std::atomic<Steady::time_point> phase_began_ = Steady::now();
  std::atomic<Steady::time_point> waits_since_ = kNever;
  std::atomic<bool> must_close_ = false;
  std::atomic<bool> holds_much_ = false;
};

}  // namespace sketchcar
