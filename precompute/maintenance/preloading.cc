#include "precompute/maintenance/preloading.h"

#include "precompute/blocks/section.h"

namespace sketchcar {

std::size_t preload(const Catalog& catalog) {
  std::vector<std::pair<Millis, std::shared_ptr<const Layer>>> layers;
  for (const std::shared_ptr<Metric>& metric : catalog.all_metrics()) {
    const std::lock_guard lock(catalog.mutex);
    for (const Part& part : metric->samples) layers.emplace_back(part.span().last, part.layer);
  }
  std::ranges::sort(layers, std::greater());
  std::size_t bytes = 0;
  for (const auto& [last, layer] : layers) {
    const auto* const section = dynamic_cast<const BlockSection*>(layer.get());
    if (section == nullptr || bytes + section->size.bytes > catalog.options.memory_limit_bytes / 2) continue;
    section->preload();
    bytes += section->size.bytes;
  }
  return bytes;
}

}  // namespace sketchcar
