#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "promql/model/utf8.h"
#include "sidecar/write/screening.h"

namespace sketchcar {

/// A label that tells one sender's series from another's. With an empty value, it is the lack of that label.
struct Mark {
  std::string name;
  std::string value;

  /// As a selector spells it: {replica="b"}
  std::string to_string() const;
  friend auto operator<=>(const Mark&, const Mark&) = default;
};

/// Marks are kept, logged and put in URLs. Nobody names a server with a value that is unfit for that.
inline bool can_be_mark(std::string_view value) {
  constexpr std::size_t kMaxBytes = 1024;
  return value.size() <= kMaxBytes && is_valid_utf8(value);
}

/// Empty where the label is missing.
inline std::string_view value_in(std::span<const Label> labels, std::string_view name) {
  const auto found = std::ranges::find(labels, name, &Label::name);
  return found != labels.end() ? found->value : std::string_view();
}

/// Tries the first, middle and last series of `request`. A sender's labels are on all its series, so this is
/// all that a lone sender's requests cost.
template <typename Predicate>
bool any_probed_series(const SentRequest& request, const Predicate& holds) {
  const std::vector<WriteBatch::Entry>& entries = request.batch.entries;
  const std::size_t stride = std::max<std::size_t>(1, (entries.size() - 1) / 2);
  for (std::size_t i = 0; i < entries.size(); i += stride) {
    if (holds(request.labels_of(entries[i]))) return true;
  }
  return false;
}

/// Visits the labels of every stored series.
using StoredSeries = std::function<void(const std::function<void(const Labels&)>&)>;

}  // namespace sketchcar
