#include "sidecar/write/v1_decoder.h"

#include "sidecar/write/batch_histograms.h"
#include "sidecar/write/wire_format.h"

namespace sketchcar {
namespace {

constexpr std::uint32_t kSeries = bytes_field(1);    // Of WriteRequest.
constexpr std::uint32_t kV2Series = bytes_field(5);  // Of 2.0's Request.
constexpr std::uint32_t kLabel = bytes_field(1);     // This and the rest, of TimeSeries.
constexpr std::uint32_t kSample = bytes_field(2);
constexpr std::uint32_t kHistogram = bytes_field(4);

/// How many bytes of `series` are labels of under 128 bytes. Senders put labels first, so nearly always this
/// is all of them, and they are hashed where they lie.
std::size_t leading_label_bytes(std::string_view series) {
  std::size_t size = 0;
  while (size + 2 <= series.size() && series[size] == static_cast<char>(kLabel)) {
    const auto length = static_cast<std::uint8_t>(series[size + 1]);
    if (length >= 0x80) break;
    size += 2 + length;
  }
  if (size > series.size()) throw protozero::end_of_buffer_exception();
  return size;
}

/// `labels` holds whole fields of a TimeSeries.
std::string_view find_metric_name(std::string_view labels) {
  // The usual first label, after its own tag and length: the name, and the value's tag.
  constexpr std::string_view kNamePrefix = "\x0a\x08__name__\x12";
  constexpr std::size_t kValueAt = 2 + kNamePrefix.size() + 1;
  if (labels.size() >= kValueAt && std::memcmp(&labels[2], kNamePrefix.data(), kNamePrefix.size()) == 0) {
    const auto label_size = static_cast<std::uint8_t>(labels[1]);
    const auto value_size = static_cast<std::uint8_t>(labels[kValueAt - 1]);
    if (labels[0] == static_cast<char>(kLabel) && label_size < 0x80 &&
        label_size + 2U == kValueAt + value_size) {
      return {labels.data() + kValueAt, value_size};
    }
  }
  for (protozero::pbf_reader reader = read_message(labels); reader.next(1);) {
    const Label label = read_label(reader.get_message());
    if (label.name == kNameLabel) return label.value;
  }
  return {};
}

/// For labels with other fields among them, which must not reach the hash.
SeriesKey key_of_scattered_labels(std::string_view series, const KeyHasher& hasher) {
  thread_local std::string gathered;
  gathered.clear();
  for (protozero::pbf_reader reader = read_message(series); reader.length() != 0;) {
    const char* const start = reader.data().data();
    reader.next();
    const bool is_label = reader.tag_and_type() == kLabel;
    reader.skip();
    if (is_label) gathered.append(start, reader.data().data());
  }
  return hasher.key_of(gathered);
}

[[gnu::flatten]] void decode_series(std::string_view series, const KeyHasher& hasher, WriteBatch& batch,
                                    MemoryLease& memory) {
  const std::size_t first_sample = batch.samples.size();
  std::size_t label_bytes = leading_label_bytes(series);
  bool are_labels_over = false;
  bool are_labels_scattered = false;
  for (protozero::pbf_reader reader = read_message(series.substr(label_bytes)); reader.next();) {
    const std::uint32_t field = reader.tag_and_type();
    if (field == kSample) [[likely]] {
      with_room(batch.samples, memory).push_back(read_sample(reader.get_message()));
    } else if (field == kLabel) {
      reader.skip();
      label_bytes = series.size() - reader.length();
      are_labels_scattered = are_labels_over;
      continue;
    } else if (field == kHistogram) {
      add_histogram(get_bytes(reader), /*keeps_bounds=*/false, batch, memory);
    } else {
      skip_unknown(reader, 2);
    }
    are_labels_over = true;
  }
  if (batch.samples.size() == first_sample && !batch.has_histograms_pending()) return;  // Only exemplars.

  const std::string_view labels = series.substr(0, label_bytes);
  WriteBatch::Entry& entry = with_room(batch.entries, memory).emplace_back();
  entry.key = are_labels_scattered ? key_of_scattered_labels(labels, hasher) : hasher.key_of(labels);
  entry.metric_name = find_metric_name(labels);
  entry.encoded = labels;
  entry.first_sample = static_cast<std::uint32_t>(first_sample);
  entry.sample_count = static_cast<std::uint32_t>(batch.samples.size() - first_sample);
}

}  // namespace

Status decode_v1_request(std::string_view request, const KeyHasher& hasher, WriteBatch& batch,
                         MemoryLease& memory) {
  return catching_damage("remote write request", [&] {
    for (protozero::pbf_reader reader = read_message(request); reader.next();) {
      if (reader.tag_and_type() == kSeries) [[likely]] {
        decode_series(get_bytes(reader), hasher, batch, memory);
      } else if (reader.tag_and_type() == kV2Series && batch.entries.empty()) {
        throw DamagedMessage("it looks like version 2.0, which Content-Type must then say");
      } else {
        skip_unknown(reader, 1);
      }
    }
    return Status();
  });
}

Status decode_v1_labels(std::string_view series, std::vector<Label>& labels, MemoryLease& memory) {
  return catching_damage("label", [&] {
    for (protozero::pbf_reader reader = read_message(series); reader.next(1);) {
      if (reader.tag_and_type() != kLabel) throw DamagedMessage("it has the wrong wire type");
      with_room(labels, memory).push_back(read_label(reader.get_message()));
    }
    return Status();
  });
}

}  // namespace sketchcar
