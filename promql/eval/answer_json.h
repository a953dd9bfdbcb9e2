#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "promql/eval/evaluator.h"

namespace sketchcar {

/// Writes the body of a successful query response a piece at a time, byte for byte as Prometheus `version`
/// does. Versions differ only in which characters of a label they escape.
class AnswerWriter {
 public:
  /// A piece is no longer than this and one series.
  static constexpr std::size_t kPieceBytes = 768 << 10;

  /// Runs some work on this thread, and on any others that are idle.
  using Share = void (*)(const std::function<void()>& work);

  /// `answer` must outlive this.
  AnswerWriter(const Answer& answer, PrometheusVersion version, Share share = nullptr);
  ~AnswerWriter();

  bool is_done() const { return is_done_; }
  /// Requires !is_done().
  void append_piece(std::string& json);

 private:
  class SeriesWriter;

  const Answer& answer_;
  std::unique_ptr<SeriesWriter> series_;  // Null for a scalar or a string.
  bool has_begun_ = false;
  bool is_done_ = false;
};

/// All the pieces.
std::string to_json(const Answer& answer, PrometheusVersion version = {});

/// The most memory that an AnswerWriter and one piece take.
std::size_t json_bytes(const Answer& answer);

/// The body of a successful look-up, whose data is `series` or, if there are none, `texts`.
std::string look_up_json(std::span<const std::string_view> texts, std::span<const Labels> series,
                         const std::vector<std::string>& warnings, PrometheusVersion version);

/// The body of a failed request. `error_type` is Prometheus's: "bad_data", "execution", "timeout" and so on.
std::string error_json(std::string_view error_type, std::string_view message);

}  // namespace sketchcar
