#include "promql/model/labels.h"

#include <absl/container/inlined_vector.h>
#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

namespace sketchcar {
namespace {

bool is_listed(std::span<const std::string> names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

char* write_size(char* out, std::size_t size) {
  const auto narrow = static_cast<std::uint32_t>(size);
  std::memcpy(out, &narrow, sizeof narrow);
  return out + sizeof narrow;
}

char* write_text(char* out, std::string_view text) { return std::copy(text.begin(), text.end(), out); }

bool has_label_before_name(const Labels& labels) {
  return labels.begin() != labels.end() && (*labels.begin()).name < kNameLabel;
}

using LabelList = absl::InlinedVector<Label, 16>;

/// Those of `labels` whose names pass `is_kept`, and whether that is all of them.
template <typename IsKept>
std::pair<LabelList, bool> filtered(const Labels& labels, IsKept is_kept) {
  std::pair<LabelList, bool> result{{}, true};
  const auto take = [&](Label label) {
    is_kept(label.name) ? result.first.push_back(label) : void(result.second = false);
  };
  if (!labels.metric_name().empty()) take({kNameLabel, labels.metric_name()});
  for (const Label label : labels) take(label);
  return result;
}

}  // namespace

Labels::Labels(std::span<const Label> labels) {
  LabelList sorted;
  std::string_view name;
  std::size_t others_size = 0;
  for (const Label& label : labels) {
    if (label.name == kNameLabel) {
      name = label.value;
    } else if (!label.value.empty()) {
      sorted.push_back(label);
      others_size += 2 * sizeof(std::uint32_t) + label.name.size() + label.value.size();
    }
  }
  if (name.empty() && sorted.empty()) return;
  if (!std::ranges::is_sorted(sorted, {}, &Label::name)) std::ranges::sort(sorted, {}, &Label::name);

  auto block = std::make_shared_for_overwrite<Header[]>(1 + (name.size() + others_size + sizeof(Header) - 1) /
                                                                sizeof(Header));
  char* const others_start = write_text(reinterpret_cast<char*>(block.get() + 1), name);
  char* out = others_start;
  for (const Label& label : sorted) {
    out = write_size(write_size(out, label.name.size()), label.value.size());
    out = write_text(write_text(out, label.name), label.value);
  }
  // No other labels hash to 0, like the empty set that dropping the name would leave.
  block[0] = {.name_hash = XXH3_64bits_withSeed(name.data(), name.size(), 1),
              .others_hash = others_size == 0 ? 0 : XXH3_64bits(others_start, others_size),
              .name_size = static_cast<std::uint32_t>(name.size()),
              .others_size = static_cast<std::uint32_t>(others_size)};
  block_ = std::move(block);
  has_name_ = !name.empty();
}

std::string_view Labels::get(std::string_view name) const {
  if (name == kNameLabel) return metric_name();
  for (const Label label : *this) {
    if (label.name == name) return label.value;
  }
  return {};
}

std::vector<Label> Labels::all() const {
  std::vector<Label> labels;
  for (const Label label : *this) labels.push_back(label);
  if (has_name_) {
    const Label name{kNameLabel, metric_name()};
    labels.insert(std::lower_bound(labels.begin(), labels.end(), name), name);
  }
  return labels;
}

Labels Labels::without_name() const {
  Labels copy = *this;
  copy.has_name_ = false;
  return copy;
}

Labels Labels::with(std::string_view name, std::string_view value) const {
  LabelList labels = filtered(*this, [name](std::string_view own) { return own != name; }).first;
  labels.push_back({name, value});
  return Labels(labels);
}

Labels Labels::keeping(std::span<const std::string> names) const {
  const auto [kept, are_all] =
      filtered(*this, [names](std::string_view own) { return is_listed(names, own); });
  return are_all ? *this : Labels(kept);
}

Labels Labels::dropping(std::span<const std::string> names) const {
  const auto [kept, are_all] =
      filtered(*this, [names](std::string_view own) { return !is_listed(names, own); });
  return are_all ? *this : Labels(kept);
}

std::size_t Labels::memory_bytes() const {
  constexpr std::size_t kAllocationOverhead = 48;
  return block_ ? kAllocationOverhead + sizeof(Header) + block_[0].name_size + block_[0].others_size : 0;
}

std::string Labels::to_string() const {
  std::string printed = "{";
  for (const Label& label : all()) {
    printed += fmt::format("{}{}={:?}", printed.size() > 1 ? ", " : "", label.name, label.value);
  }
  return printed + "}";
}

bool operator==(const Labels& a, const Labels& b) {
  return a.hash() == b.hash() && a.metric_name() == b.metric_name() && a.others() == b.others();
}

bool operator<(const Labels& a, const Labels& b) {
  if (a.has_name_ != b.has_name_ || (a.has_name_ && (has_label_before_name(a) || has_label_before_name(b)))) {
    return a.all() < b.all();
  }
  if (a.metric_name() != b.metric_name()) return a.metric_name() < b.metric_name();
  Labels::Iterator left = a.begin();
  Labels::Iterator right = b.begin();
  for (; left != a.end() && right != b.end(); ++left, ++right) {
    if (const auto order = *left <=> *right; order != 0) return order < 0;
  }
  return right != b.end();
}

}  // namespace sketchcar
