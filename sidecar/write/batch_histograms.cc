#include "sidecar/write/batch_histograms.h"

#include "sidecar/write/sent_histogram.h"
#include "sidecar/write/wire_format.h"

namespace sketchcar {

void add_histogram(std::string_view message, bool keeps_bounds, WriteBatch& batch, MemoryLease& memory) {
  thread_local SentHistogram sent;
  thread_local std::vector<ComponentValue> components;
  sent.read(message);
  components.clear();
  Result<Sample> marker = sent.split(components);
  if (const Status counts = marker.ok() ? sent.check_counts() : Status(); !counts.ok())
    marker = counts.error();

  WriteBatch::HistogramSample added{static_cast<std::uint32_t>(batch.entries.size()), sent.time,
                                    static_cast<std::uint32_t>(batch.components.size())};
  added.lacks_bounds = !keeps_bounds && sent.may_lack_bounds();
  if (added.lacks_bounds) {
    marker = Error{ErrorCode::kBadData,
                   "a native histogram has custom buckets but no bounds; send it by remote write 2.0"};
  }
  if (marker.ok()) {
    with_room(batch.samples, memory).push_back(*marker);
    for (const ComponentValue& component : components)
      with_room(batch.components, memory).push_back(component);
    added.component_count = static_cast<std::uint32_t>(components.size());
  } else {
    added.is_malformed = true;
    if (batch.first_malformation.empty()) batch.first_malformation = marker.error().message;
  }
  with_room(batch.histograms, memory).push_back(added);
}

}  // namespace sketchcar
