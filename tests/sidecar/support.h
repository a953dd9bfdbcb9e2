#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <isa-l/crc.h>
#include <snappy.h>

#include <bit>
#include <functional>
#include <string>
#include <vector>

#include "promql/model/histogram_pool.h"
#include "promql/model/labels.h"
#include "promql/model/sample.h"
#include "sidecar/http/client.h"

namespace sketchcar {

/// The message of a failed Status or Result, or "ok".
template <typename Outcome>
std::string message_of(const Outcome& outcome) {
  return outcome.ok() ? "ok" : outcome.error().message;
}

/// `{__name__="up"} 1@1000 stale@2000`
inline std::string describe(const Labels& labels, const std::vector<Sample>& samples) {
  std::string text = labels.to_string();
  for (const auto& [time, value] : samples) {
    const char* const word = is_stale(value) ? "stale" : is_histogram(value) ? "histogram" : nullptr;
    text += word != nullptr ? fmt::format(" {}@{}", word, time) : fmt::format(" {}@{}", value, time);
  }
  return text;
}

/// A server that is a function. It streams bodies a few bytes at a time.
class FakeClient final : public HttpClient {
 public:
  using Handler = std::function<Result<HttpResponse>(const HttpRequest&)>;

  explicit FakeClient(Handler handler) : handler_(std::move(handler)) {}

  const std::string& url() const override { return url_; }
  Result<HttpResponse> send(const HttpRequest& request) override { return handler_(request); }
  Result<HttpResponse> stream(const HttpRequest& request, const BodySink& sink) override {
    constexpr std::size_t kPieceBytes = 7;
    ASSIGN_OR_RETURN(HttpResponse head, handler_(request));
    const std::string body = std::exchange(head.body, {});
    for (std::size_t at = 0; at < body.size(); at += kPieceBytes) {
      RETURN_IF_ERROR(sink(head, std::string_view(body).substr(at, kPieceBytes)));
    }
    return head;
  }

 private:
  Handler handler_;
  std::string url_ = "http://fake";
};

/// Remote write's and remote read's messages, spelled out without the library that decodes them.
namespace wire {

inline std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

inline std::string number(int tag, std::int64_t value) { return varint(tag << 3) + varint(value); }

inline std::string field(int tag, std::string_view bytes) {
  return varint(tag << 3 | 2) + varint(bytes.size()) + std::string(bytes);
}

/// Leaves out a zero, as senders do.
inline std::string sample(Millis time, double value) {
  std::string bytes;
  if (const auto bits = std::bit_cast<std::uint64_t>(value); bits != 0) {
    bytes = varint(1 << 3 | 1);
    for (int shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(bits >> shift);
  }
  return field(2, bytes + number(2, time));
}

/// An integer histogram of schema 0, whose buckets from index 1 on have `counts`.
inline std::string histogram(Millis time, const std::vector<int>& counts, const std::string& overrides = "") {
  std::string deltas;
  int previous = 0;
  int total = 0;
  for (const int count : counts) {
    const int delta = count - std::exchange(previous, count);
    deltas += varint(delta >= 0 ? 2 * delta : -2 * delta - 1);
    total += count;
  }
  const std::string span = field(11, number(1, 2) + number(2, std::ssize(counts)));
  return field(4, number(1, total) + span + field(12, deltas) + number(15, time) + overrides);
}

inline std::string labels(const std::vector<Label>& list) {
  std::string bytes;
  for (const auto& [name, value] : list) bytes += field(1, field(1, name) + field(2, value));
  return bytes;
}

inline std::string series(const std::vector<Label>& list, const std::string& rest) {
  return field(1, labels(list) + rest);
}

inline std::string snappy(const std::string& message) {
  std::string body;
  ::snappy::Compress(message.data(), message.size(), &body);
  return body;
}

inline std::string frame(std::string message) {
  const unsigned checksum =
      ~crc32_iscsi(reinterpret_cast<unsigned char*>(message.data()), static_cast<int>(message.size()), ~0U);
  std::string bytes = varint(message.size());
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(checksum >> shift);
  return bytes + message;
}

inline std::string chunk(int encoding, std::string_view data) {
  return field(2, number(3, encoding) + field(4, data));
}

inline std::string from_hex(std::string_view hex) {
  std::string bytes;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(0, 2)), nullptr, 16));
  }
  return bytes;
}

/// From Prometheus 2.42: 1, 2, 2 and 3.5 at kChunkStart plus 0, 15, 30 and 46 seconds.
constexpr Millis kChunkStart = 1'798'177'320'000;
inline std::string xor_chunk() { return from_hex("000480b1c3bbd5683ff00000000000009875c25fff20fa360580"); }

/// From Prometheus 3.5: one more observation of 2 at each of kChunkStart plus 0, 15 and 30 seconds.
inline std::string histogram_chunk() {
  return from_hex("0003000046317f0000d155dc36204480000000000000011f83a988b58388d80c");
}
/// Likewise with the custom bounds 1 and 2.5, where an observation weighs a half.
inline std::string float_histogram_chunk() {
  return from_hex(
      "00030000ee5c6314bc7d3e9c5fe0001a2abb86c403fe000000000000000000000000000003ff00000000000003fe0000000000"
      "000f83a98d60d84bfffac1b6036c07b018");
}

inline HttpResponse streamed_reply(std::string frames) {
  return {200,
          {{"Content-Type", "application/x-streamed-protobuf; proto=prometheus.ChunkedReadResponse"}},
          std::move(frames)};
}

/// For a request of one query.
inline HttpResponse samples_reply(const std::string& series_list) {
  return {200, {{"Content-Type", "application/x-protobuf"}}, snappy(field(1, series_list))};
}

}  // namespace wire
}  // namespace sketchcar
