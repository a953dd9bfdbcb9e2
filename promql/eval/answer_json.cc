#include "promql/eval/answer_json.h"

#include <array>
#include <atomic>
#include <charconv>
#include <cstring>
#include <memory>
#include <utility>

#include "promql/eval/histogram_json.h"
#include "promql/functions/native/workspace.h"
#include "promql/functions/rows.h"
#include "promql/model/number_text.h"
#include "promql/model/utf8.h"
#include "promql/parser/vocabulary.h"

namespace sketchcar {
namespace {

/// Prometheus makes strings safe to embed in HTML, except for labels in 3.x.
enum Escaping : std::uint8_t { kMinimal = 1, kHtmlSafe = 2 };

// For each byte, the kinds of Escaping under which it cannot simply be copied.
constexpr std::array<std::uint8_t, 256> kNeedsCare = [] {
  std::array<std::uint8_t, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    if (byte < ' ' || byte == '"' || byte == '\\') table[byte] = kMinimal | kHtmlSafe;
    if (byte >= 0x80 || byte == '<' || byte == '>' || byte == '&') table[byte] = kHtmlSafe;
  }
  return table;
}();

constexpr std::size_t max_string_size(std::string_view text) { return 6 * text.size() + 2; }

char* write(char* out, std::string_view text) {
  std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

char* write_escaped(char* out, std::string_view character) {
  constexpr std::string_view kShortened = "\"\\\n\r\t";
  if (const std::size_t at = kShortened.find(character[0]); at != std::string_view::npos) {
    *out++ = '\\';
    *out++ = R"("\nrt)"[at];
    return out;
  }
  if (character.size() == 1) return fmt::format_to(out, "\\u{:04x}", static_cast<int>(character[0]));
  if (character == "\xE2\x80\xA8") return write(out, "\\u2028");
  if (character == "\xE2\x80\xA9") return write(out, "\\u2029");
  return write(out, character);
}

char* write_string(char* out, std::string_view text, Escaping escaping) {
  *out++ = '"';
  for (std::size_t at = 0; at < text.size();) {
    if ((kNeedsCare[static_cast<unsigned char>(text[at])] & escaping) == 0) [[likely]] {
      *out++ = text[at++];
      continue;
    }
    const std::size_t size = utf8_character_size(text.substr(at));
    out = size == 0 ? write(out, "\\ufffd") : write_escaped(out, text.substr(at, size));
    at += std::max<std::size_t>(size, 1);
  }
  *out++ = '"';
  return out;
}

void append_string(std::string& json, std::string_view text) {
  const std::size_t start = json.size();
  json.resize(start + max_string_size(text));
  json.resize(write_string(json.data() + start, text, kHtmlSafe) - json.data());
}

void append_notes(std::string& json, std::string_view key, const std::vector<std::string>& notes) {
  if (notes.empty()) return;
  json.append(",\"").append(key).append("\":[");
  for (const std::string& note : notes) {
    append_string(json, note);
    json += ',';
  }
  json.back() = ']';
}

char* write_labels(char* out, const Labels& labels, Escaping escaping) {
  const auto write_label = [&](Label label) {
    out = write(write_string(out, label.name, escaping), ":");
    out = write(write_string(out, label.value, escaping), ",");
  };
  *out++ = '{';
  std::string_view pending_name = labels.metric_name();
  for (const Label label : labels) {
    if (!pending_name.empty() && label.name > kNameLabel) {
      write_label({kNameLabel, std::exchange(pending_name, {})});
    }
    write_label(label);
  }
  if (!pending_name.empty()) write_label({kNameLabel, pending_name});
  return write(labels.empty() ? out : out - 1, "}");
}

/// What comes before a value at one time, `[1700000000.250,"`, in a slot that two moves copy.
struct PointStart {
  std::array<char, 31> text;
  std::uint8_t size;

  explicit PointStart(Millis time) : text() {
    char* out = write(text.data(), time < 0 ? "[-" : "[");
    const Millis magnitude = std::abs(time);
    out = std::to_chars(out, text.data() + text.size(), magnitude / kSecond).ptr;
    if (const Millis fraction = magnitude % kSecond; fraction != 0) {
      std::to_chars(out, out + 4,
                    kSecond + fraction);  // The leading 1 keeps the zeros, and becomes the point.
      *out = '.';
      out += 4;
    }
    size = static_cast<std::uint8_t>(write(out, ",\"") - text.data());
  }
};

/// Neighbouring steps mostly differ only in their last digits.
std::vector<PointStart> point_starts(const Grid& grid) {
  constexpr Millis kFourDigits = 10'000 * kSecond;
  std::vector<PointStart> starts;
  starts.reserve(grid.count);
  while (starts.size() < grid.count) {
    const Millis time = grid.at(starts.size());
    const PointStart first = starts.emplace_back(time);
    if (time < kFourDigits || time % kSecond != 0 || grid.step % kSecond != 0) continue;
    for (Millis rest = time % kFourDigits + grid.step; rest < kFourDigits && starts.size() < grid.count;
         rest += grid.step) {
      char* out = &starts.emplace_back(first).text[first.size - 6];
      const auto seconds = static_cast<unsigned>(rest / kSecond);
      for (const unsigned digit : {seconds / 1000, seconds / 100 % 10, seconds / 10 % 10, seconds % 10})
        *out++ = static_cast<char>('0' + digit);
    }
  }
  return starts;
}

// Unlike a series' points, a scalar has no exponent, and its time has no trailing zeros.
void append_single(std::string& json, const Answer& answer) {
  json.append("[").append(format_plain_float(static_cast<double>(answer.grid.start) / 1000)).append(",");
  append_string(json, answer.type == ValueType::kString ? answer.text
                                                        : format_plain_float(answer.matrix.row(0).values[0]));
  json += ']';
}

constexpr std::string_view kPointEnd = "\"],";
constexpr std::size_t kMaxPointSize = sizeof(PointStart) + kMaxSampleValueSize + kPointEnd.size();

/// Writes the values that are present, each after `start_of` its index.
template <typename StartOf>
char* write_points(char* out, std::span<const double> values, StartOf start_of) {
  constexpr std::size_t kRun = SampleValueTexts::kMostValues;
  for (std::size_t first = 0; first < values.size(); first += kRun) {
    const std::span<const double> run = values.subspan(first, std::min(kRun, values.size() - first));
    if (!has_values(run)) continue;
    const SampleValueTexts texts(run);
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (is_absent(run[i])) continue;
      const PointStart& start = start_of(first + i);
      std::memcpy(out, &start, sizeof start);
      out = write(texts.write(out + start.size, i), kPointEnd);
    }
  }
  return out;
}

void append_sampled(std::string& json, const SampledSeries& series, Escaping escaping) {
  const SampleSpan samples = series.samples.span();
  const std::size_t start = json.size();
  json.resize(start + 6 * series.labels.memory_bytes() + (samples.size() + 1) * kMaxPointSize +
              kSampleValueScratch);
  char* out = write(write_labels(write(json.data() + start, R"({"metric":)"), series.labels, escaping),
                    R"(,"values":[)");
  out = write_points(out, samples.values, [&](std::size_t i) { return PointStart(samples.times[i]); });
  json.resize(write(out - 1, "]}") - json.data());
}

std::size_t bytes_of_histograms(std::span<const double> values, const HistogramPool& pool) {
  std::size_t bytes = 0;
  for (const double value : values)
    bytes += is_histogram(value) ? HistogramWriter::max_bytes(pool[value]) : 0;
  return bytes;
}

/// Upper bounds on the JSON of a matrix. It is written in slots of a few rows, which threads fill side by
/// side.
struct JsonSizes {
  explicit JsonSizes(const Matrix& matrix) {
    constexpr std::size_t kKeysSize = std::string_view(R"({"metric":{},"values":[]},)").size();
    constexpr std::size_t kSlotBytes = 32 << 10;
    // Labels::memory_bytes() spends more on each label than unescaped JSON does.
    std::size_t label_bytes = 0;
    for (std::size_t row = 0; row < matrix.rows(); ++row)
      label_bytes = std::max(label_bytes, matrix.labels(row).memory_bytes());
    const std::size_t series_bytes = 6 * label_bytes + kKeysSize + matrix.steps() * kMaxPointSize;
    rows_per_slot = std::max<std::size_t>(std::min(kSlotBytes / series_bytes, matrix.rows()), 1);
    slot_bytes = rows_per_slot * series_bytes + kSampleValueScratch;
    slots = std::min(AnswerWriter::kPieceBytes / slot_bytes + 1,
                     (matrix.rows() + rows_per_slot - 1) / rows_per_slot);
  }

  std::size_t rows_per_slot;
  std::size_t slot_bytes;
  std::size_t slots;  // Of one piece.
};

}  // namespace

/// Writes the series of a vector or a matrix.
class AnswerWriter::SeriesWriter {
 public:
  SeriesWriter(const Answer& answer, Escaping escaping, Share share)
      : matrix_(answer.matrix),
        sampled_(answer.sampled),
        histograms_(answer.histograms.get()),
        is_matrix_(answer.type == ValueType::kMatrix),
        escaping_(escaping),
        share_(share),
        sizes_(matrix_),
        starts_(point_starts({answer.grid.start, answer.grid.step, matrix_.steps()})) {}

  bool is_done() const { return next_row_ == matrix_.rows() + sampled_.size(); }

  void append_piece(std::string& json) {
    if (sampled_.empty() && histograms_ == nullptr) return append_rows(json);
    for (const std::size_t full_size = json.size() + kPieceBytes; !is_done() && json.size() < full_size;
         ++next_row_) {
      if (next_row_ > 0) json += ',';
      histograms_ != nullptr ? append_mixed(json, next_row_)
                             : append_sampled(json, sampled_[next_row_], escaping_);
    }
  }

 private:
  void append_mixed(std::string& json, std::size_t row) {
    const std::span<const double> values = matrix_.row(row).values;
    std::vector<double> floats(values.begin(), values.end());
    const bool has_histograms = drop_histograms(floats);
    const std::size_t start = json.size();
    json.reserve(start + sizes_.slot_bytes + bytes_of_histograms(values, *histograms_));
    json.resize(start + sizes_.slot_bytes);
    char* out = write_labels(write(json.data() + start, R"({"metric":)"), matrix_.labels(row), escaping_);
    if (has_values(floats)) out = write_values(out, floats);
    json.resize(out - json.data());
    if (has_histograms) {
      json += is_matrix_ ? R"(,"histograms":[)" : R"(,"histogram":)";
      for (std::size_t step = 0; step < values.size(); ++step) {
        if (!is_histogram(values[step])) continue;
        json.append(starts_[step].text.data(), starts_[step].size - 1);  // Without the quote.
        histogram_writer_.append((*histograms_)[values[step]], json);
        json += "],";
      }
      json.replace(json.size() - 1, 1, is_matrix_ ? "]" : "");
    }
    json += '}';
  }

  void append_rows(std::string& json) {
    constexpr std::size_t kPointsWorthSharing = 2500;
    const std::size_t end_row = std::min(next_row_ + sizes_.slots * sizes_.rows_per_slot, matrix_.rows());
    std::vector<std::string_view> texts((end_row - next_row_ + sizes_.rows_per_slot - 1) /
                                        sizes_.rows_per_slot);
    std::vector<char, SpareBlockAllocator<char>> slots(texts.size() * sizes_.slot_bytes);
    std::atomic<std::size_t> next_slot = 0;
    const auto fill_slots = [&] {
      for (std::size_t slot = next_slot++; slot < texts.size(); slot = next_slot++) {
        char* const start = slots.data() + slot * sizes_.slot_bytes;
        char* out = start;
        const std::size_t first = next_row_ + slot * sizes_.rows_per_slot;
        for (std::size_t row = first; row < std::min(first + sizes_.rows_per_slot, end_row); ++row)
          out = write_series(out, row);
        texts[slot] = {start, out};
      }
    };
    const bool is_shared =
        share_ != nullptr && (end_row - next_row_) * matrix_.steps() >= kPointsWorthSharing;
    is_shared ? share_(fill_slots) : fill_slots();
    next_row_ = end_row;

    constexpr std::size_t kRoomForEnd = 256;
    std::size_t size = json.size() + kRoomForEnd;
    for (const std::string_view text : texts) size += text.size();
    json.reserve(size);
    for (const std::string_view text : texts) {
      if (!text.empty()) json += text.substr(std::exchange(has_written_, true) ? 0 : 1);
    }
  }

  // It starts with a comma. Nothing at all for a series with no value.
  char* write_series(char* out, std::size_t row) const {
    const std::span<const double> values = matrix_.row(row).values;
    if (!has_values(values)) return out;
    return write(
        write_values(write_labels(write(out, R"(,{"metric":)"), matrix_.labels(row), escaping_), values),
        "}");
  }

  /// Requires a value or more.
  char* write_values(char* out, std::span<const double> values) const {
    out = write_points(
        write(out, is_matrix_ ? R"(,"values":[)" : R"(,"value":)"), values,
        [starts = starts_.data()](std::size_t step) -> const PointStart& { return starts[step]; });
    return is_matrix_ ? write(out - 1, "]") : out - 1;
  }

  const Matrix& matrix_;
  const std::vector<SampledSeries>& sampled_;
  const HistogramPool* histograms_;
  HistogramWriter histogram_writer_;
  bool is_matrix_;
  Escaping escaping_;
  Share share_;
  JsonSizes sizes_;
  std::vector<PointStart> starts_;
  std::size_t next_row_ = 0;
  bool has_written_ = false;
};

AnswerWriter::AnswerWriter(const Answer& answer, PrometheusVersion version, Share share) : answer_(answer) {
  if (answer.type != ValueType::kScalar && answer.type != ValueType::kString)
    series_ = std::make_unique<SeriesWriter>(answer, version.major >= 3 ? kMinimal : kHtmlSafe, share);
}

AnswerWriter::~AnswerWriter() = default;

void AnswerWriter::append_piece(std::string& json) {
  if (!std::exchange(has_begun_, true)) {
    json.append(R"({"status":"success","data":{"resultType":")").append(api_name(answer_.type));
    json += series_ ? R"(","result":[)" : R"(","result":)";
  }
  if (series_) {
    series_->append_piece(json);
    if (!series_->is_done()) return;
    json += ']';
  } else {
    append_single(json, answer_);
  }
  if (!answer_.stats.empty()) json.append(R"(,"stats":)").append(answer_.stats);
  json += '}';
  append_notes(json, "warnings", answer_.warnings);
  append_notes(json, "infos", answer_.infos);
  json += '}';
  is_done_ = true;
}

std::string to_json(const Answer& answer, PrometheusVersion version) {
  std::string json;
  for (AnswerWriter writer(answer, version); !writer.is_done();) writer.append_piece(json);
  return json;
}

std::size_t json_bytes(const Answer& answer) {
  const Matrix& matrix = answer.matrix;
  std::size_t histogram_bytes = 0;
  for (std::size_t row = 0; answer.histograms && row < matrix.rows(); ++row)
    histogram_bytes =
        std::max(histogram_bytes, bytes_of_histograms(matrix.row(row).values, *answer.histograms));
  const JsonSizes sizes(matrix);
  // The slots themselves are spare blocks, and are gone before the piece is sent.
  return histogram_bytes + sizes.slots * sizes.slot_bytes + matrix.steps() * sizeof(PointStart);
}

std::string look_up_json(std::span<const std::string_view> texts, std::span<const Labels> series,
                         const std::vector<std::string>& warnings, PrometheusVersion version) {
  std::string json = R"({"status":"success","data":[)";
  for (const std::string_view text : texts) {
    append_string(json, text);
    json += ',';
  }
  for (const Labels& labels : series) {
    const std::size_t start = json.size();
    json.resize(start + 6 * labels.memory_bytes() + 3);
    json.resize(
        write(write_labels(json.data() + start, labels, version.major >= 3 ? kMinimal : kHtmlSafe), ",") -
        json.data());
  }
  if (json.back() == ',') json.pop_back();
  json += ']';
  append_notes(json, "warnings", warnings);
  return json + '}';
}

std::string error_json(std::string_view error_type, std::string_view message) {
  std::string json = R"({"status":"error","errorType":)";
  append_string(json, error_type);
  json += R"(,"error":)";
  append_string(json, message);
  return json + '}';
}

}  // namespace sketchcar
