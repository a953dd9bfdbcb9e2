#include "sidecar/write/v2_decoder.h"

#include "sidecar/write/batch_histograms.h"
#include "sidecar/write/wire_format.h"

namespace sketchcar {
namespace {

constexpr std::uint32_t kV1Series = bytes_field(1);  // Of 1.0's WriteRequest.
constexpr std::uint32_t kSymbol = bytes_field(4);    // Of Request.
constexpr std::uint32_t kSeriesTag = 5;
constexpr std::uint32_t kReferencesTag = 1;  // This and the rest, of TimeSeries.
constexpr std::uint32_t kSample = bytes_field(2);
constexpr std::uint32_t kHistogram = bytes_field(3);
constexpr std::uint32_t kExemplar = bytes_field(4);

/// Visits the numbers of one field. Protobuf lets a list come packed, one by one, or as a mix.
template <typename Visit>
void for_each_reference(protozero::pbf_reader& reader, const Visit& visit) {
  if (reader.tag_and_type() == varint_field(kReferencesTag)) return visit(reader.get_uint64());
  if (reader.tag_and_type() != bytes_field(kReferencesTag)) return skip_unknown(reader, kReferencesTag);
  const std::string_view packed = get_bytes(reader);
  const char* const end = packed.data() + packed.size();
  for (const char* at = packed.data(); at != end;) visit(protozero::decode_varint(&at, end));
}

}  // namespace

void V2Decoder::decode_symbols(std::string_view request, const KeyHasher& hasher, MemoryLease& memory) {
  symbols_.clear();
  for (protozero::pbf_reader reader = read_message(request); reader.next();) {
    if (reader.tag_and_type() == kSymbol) {
      const std::string_view text = get_bytes(reader);
      with_room(symbols_, memory).push_back({text, hasher.hash_of(text)});
    } else if (reader.tag_and_type() == bytes_field(kSeriesTag)) {
      reader.skip();
    } else if (reader.tag_and_type() == kV1Series) {
      throw DamagedMessage("it looks like version 1.0, though Content-Type says 2.0");
    } else {
      skip_unknown(reader, kSeriesTag);
    }
  }
}

[[gnu::flatten]] void V2Decoder::decode_series(std::string_view series, const KeyHasher& hasher,
                                               WriteBatch& batch, MemoryLease& memory) {
  WriteBatch::Entry entry{.encoded = series,
                          .first_sample = static_cast<std::uint32_t>(batch.samples.size())};
  label_hashes_.clear();
  bool is_name_next = false;
  const auto take_reference = [&](std::uint64_t reference) {
    if (reference >= symbols_.size()) throw DamagedMessage("a label refers past the last symbol");
    const Symbol& symbol = symbols_[reference];
    if (is_name_next) entry.metric_name = symbol.text;
    is_name_next = entry.metric_name.empty() && label_hashes_.size() % 2 == 0 && symbol.text == kNameLabel;
    with_room(label_hashes_, memory).push_back(symbol.hash);
  };
  for (protozero::pbf_reader reader = read_message(series); reader.next();) {
    const std::uint32_t field = reader.tag_and_type();
    if (reader.tag() == kReferencesTag) {
      for_each_reference(reader, take_reference);
    } else if (field == kSample) {
      with_room(batch.samples, memory).push_back(read_sample(reader.get_message()));
    } else if (field == kHistogram) {
      add_histogram(get_bytes(reader), /*keeps_bounds=*/true, batch, memory);
    } else {
      exemplar_count_ += field == kExemplar ? 1 : 0;
      skip_unknown(reader, 3);
    }
  }
  if (label_hashes_.size() % 2 != 0) throw DamagedMessage("a label has a name but no value");
  entry.sample_count = static_cast<std::uint32_t>(batch.samples.size()) - entry.first_sample;
  if (entry.sample_count == 0 && !batch.has_histograms_pending()) return;  // Only exemplars or metadata.

  // The references differ from one request to the next, but what they refer to does not.
  entry.key = hasher.key_of(
      {reinterpret_cast<const char*>(label_hashes_.data()), label_hashes_.size() * sizeof(std::uint64_t)});
  with_room(batch.entries, memory).push_back(entry);
}

Status V2Decoder::decode_request(std::string_view request, const KeyHasher& hasher, WriteBatch& batch,
                                 MemoryLease& memory) {
  exemplar_count_ = 0;
  return catching_damage("remote write 2.0 request", [&] {
    decode_symbols(request, hasher, memory);  // They may come after the series.
    for (protozero::pbf_reader reader = read_message(request); reader.next(kSeriesTag);) {
      decode_series(get_bytes(reader), hasher, batch, memory);
    }
    return Status();
  });
}

Status V2Decoder::decode_labels(std::string_view series, std::vector<Label>& labels,
                                MemoryLease& memory) const {
  return catching_damage("label", [&] {
    bool is_value = false;
    for (protozero::pbf_reader reader = read_message(series); reader.next(kReferencesTag);) {
      for_each_reference(reader, [&](std::uint64_t reference) {
        (is_value ? labels.back().value : with_room(labels, memory).emplace_back().name) =
            symbols_[reference].text;
        is_value = !is_value;
      });
    }
    return Status();
  });
}

std::size_t V2Decoder::memory_bytes() const {
  return symbols_.capacity() * sizeof(Symbol) + label_hashes_.capacity() * sizeof(std::uint64_t);
}

}  // namespace sketchcar
