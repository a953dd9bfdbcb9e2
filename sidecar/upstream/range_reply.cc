#include "sidecar/upstream/range_reply.h"

#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "promql/model/histogram_pool.h"
#include "promql/model/number_text.h"
#include "sidecar/upstream/whole_reply.h"

namespace sketchcar {

/// Follows {"data": {"result": [{"metric": {..}, "values": [[time, "value"], ..]}, ..]}} without a tree.
class RangeReplies::Reader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit Reader(RangeReplies& replies) : replies_(replies) {}

  Status finish() const {
    if (error_) return *error_;
    if (!is_success_ || !is_matrix_) return Error{ErrorCode::kCorrupt, "upstream's reply is not a matrix"};
    return {};
  }

  bool has_histograms() const { return has_histograms_; }

  bool key(std::string& name) override {
    if (depth_ == kSeriesDepth && in_result() && name == "histograms") {
      has_histograms_ = true;
      if (replies_.answer_ != nullptr) return true;
      return fail(ErrorCode::kUnsupported, "upstream's reply holds native histograms");
    }
    if (depth_ < keys_.size()) keys_[depth_] = name;
    return true;
  }

  bool string(std::string& text) override {
    if (in_point_) return add_point(text);
    if (depth_ == kLabelDepth && in_series("metric")) labels_[keys_[kLabelDepth]] = text;
    if (depth_ == 1 && keys_[1] == "status") is_success_ = text == "success";
    if (depth_ == 2 && keys_[1] == "data" && keys_[2] == "resultType") is_matrix_ = text == "matrix";
    Answer* const answer = replies_.answer_;
    if (depth_ == 2 && keys_[1] == "infos" && answer != nullptr) answer->infos.push_back(text);
    if (depth_ == 2 && keys_[1] == "warnings") {
      if (answer == nullptr) return fail(ErrorCode::kUnsupported, "upstream warns: " + text);
      answer->warnings.push_back(text);
    }
    return true;
  }

  bool number_float(double value, const std::string& /*text*/) override { return set_time(value); }
  bool number_integer(std::int64_t value) override { return set_time(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) override { return set_time(static_cast<double>(value)); }

  bool start_object(std::size_t /*size*/) override {
    ++depth_;
    return true;
  }
  bool end_object() override { return depth_-- == kSeriesDepth && in_result() ? add_series() : true; }
  bool start_array(std::size_t /*size*/) override {
    if (++depth_ == kLabelDepth) in_values_ = in_series("values");
    in_point_ = in_values_ && depth_ == kPointDepth;
    step_.reset();
    return true;
  }
  bool end_array() override {
    if (depth_-- == kLabelDepth) in_values_ = false;
    in_point_ = false;
    return true;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool parse_error(std::size_t at, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return fail(ErrorCode::kCorrupt, fmt::format("upstream's reply is not JSON at byte {}", at));
  }

 private:
  static constexpr std::size_t kSeriesDepth = 4;
  static constexpr std::size_t kLabelDepth = 5;
  static constexpr std::size_t kPointDepth = 6;

  bool in_result() const { return keys_[1] == "data" && keys_[2] == "result"; }
  bool in_series(std::string_view member) const { return in_result() && keys_[kSeriesDepth] == member; }

  bool fail(ErrorCode code, std::string message) {
    error_ = Error{code, std::move(message)};
    return false;
  }

  bool set_time(double seconds) {
    if (!in_point_) return true;
    if (step_) return fail(ErrorCode::kCorrupt, "upstream's reply has a malformed point");
    const Grid& grid = replies_.grid_;
    const Millis time = std::abs(seconds) < 1e15 ? std::llround(seconds * 1000) : kEndOfTime;
    if (!grid.span().contains(time) || grid.at(grid.index_of(time)) != time) {
      return fail(ErrorCode::kCorrupt, "upstream's reply has a time that was not asked for");
    }
    step_ = grid.index_of(time);
    return true;
  }

  bool add_point(std::string_view text) {
    const std::optional<double> value = parse_float(text);
    if (!value || !step_) return fail(ErrorCode::kCorrupt, "upstream's reply has a malformed point");
    points_.emplace_back(*step_, *value);
    return true;
  }

  bool add_series() {
    std::vector<Label> views;
    views.reserve(labels_.size());
    for (const auto& [name, value] : labels_) views.push_back({name, value});
    Matrix& matrix = replies_.matrix_;
    const auto [entry, is_new] = replies_.rows_.try_emplace(Labels(views), matrix.rows());
    if (is_new && (matrix.rows() + 1) * matrix.steps() > replies_.max_points_) {
      return fail(ErrorCode::kTooLarge, "upstream's reply exceeds limits.max_points");
    }
    if (is_new) {
      const Status room = replies_.claim_.add(bytes_of(1, 2 * matrix.steps()) + entry->first.memory_bytes());
      if (!room.ok()) return fail(room.error().code, room.error().message);
      matrix.add_row(entry->first);
    }
    const std::span<double> values = matrix.values(entry->second);
    for (const auto& [step, value] : points_) {
      if (!is_absent(values[step])) return fail(ErrorCode::kCorrupt, "upstream's reply repeats a series");
      values[step] = value;
    }
    labels_.clear();
    points_.clear();
    return true;
  }

  RangeReplies& replies_;
  std::size_t depth_ = 0;                          // Of open objects and arrays.
  std::array<std::string, kLabelDepth + 1> keys_;  // The latest key at each depth.
  bool in_values_ = false;
  bool in_point_ = false;
  bool is_success_ = false;
  bool is_matrix_ = false;
  bool has_histograms_ = false;
  std::optional<std::size_t> step_;
  std::map<std::string, std::string> labels_;
  std::vector<std::pair<std::size_t, double>> points_;
  std::optional<Error> error_;
};

Status RangeReplies::add(std::string_view json) {
  Reader reader(*this);
  nlohmann::json::sax_parse(json.data(), json.data() + json.size(), &reader);
  RETURN_IF_ERROR(reader.finish());
  return reader.has_histograms() ? add_with_histograms(json) : Status();
}

Status RangeReplies::add_with_histograms(std::string_view json) {
  constexpr std::size_t kBytesPerByte = 16;
  RETURN_IF_ERROR(claim_.add(kBytesPerByte * json.size()));
  if (!histograms_) answer_->histograms = histograms_ = std::make_shared<HistogramPool>();
  ASSIGN_OR_RETURN(const std::vector<SampledSeries> all, read_matrix_reply(json, histograms_.get()));
  for (const auto& [labels, samples] : all) {
    const auto row = rows_.find(labels);
    const SampleSpan points = samples.span().within(grid_.span());
    for (std::size_t i = 0; i < points.size() && row != rows_.end(); ++i)
      matrix_.values(row->second)[grid_.index_of(points.times[i])] = points.values[i];
  }
  return {};
}

}  // namespace sketchcar
