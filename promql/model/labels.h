#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sketchcar {

constexpr std::string_view kNameLabel = "__name__";

struct Label {
  std::string_view name;
  std::string_view value;
  friend auto operator<=>(const Label&, const Label&) = default;
};

/// An immutable label set. Copying one, dropping its metric name and hashing it take constant time.
/// Views that it returns live as long as any copy does. Safe to share between threads.
class Labels {
 public:
  /// Walks the labels other than the metric name, in order of name.
  class Iterator {
   public:
    explicit Iterator(const char* at) : at_(at) {}
    Label operator*() const {
      const std::uint32_t name_size = size_at(0);
      return {{at_ + kPrefix, name_size}, {at_ + kPrefix + name_size, size_at(1)}};
    }
    Iterator& operator++() {
      at_ += kPrefix + size_at(0) + size_at(1);
      return *this;
    }
    friend bool operator==(Iterator, Iterator) = default;

   private:
    static constexpr std::size_t kPrefix = 2 * sizeof(std::uint32_t);
    std::uint32_t size_at(std::size_t index) const {
      std::uint32_t size = 0;
      std::memcpy(&size, at_ + index * sizeof size, sizeof size);
      return size;
    }
    const char* at_;
  };

  Labels() = default;
  /// Takes labels in any order and skips those with empty values. Requires distinct names.
  explicit Labels(std::span<const Label> labels);
  Labels(std::initializer_list<Label> labels)
      : Labels(std::span<const Label>(labels.begin(), labels.size())) {}

  std::string_view metric_name() const;
  std::string_view get(std::string_view name) const;  // Empty where the label is missing.
  bool empty() const { return metric_name().empty() && others().empty(); }

  /// These leave out the metric name; all() has it.
  Iterator begin() const { return Iterator(others().data()); }
  Iterator end() const { return Iterator(others().data() + others().size()); }
  std::vector<Label> all() const;  // In order of name.

  Labels without_name() const;
  Labels with(std::string_view name, std::string_view value) const;  // An empty value removes the label.
  Labels keeping(std::span<const std::string> names) const;
  Labels dropping(std::span<const std::string> names) const;

  /// The same in every process, so it may seed what is stored or sent.
  std::uint64_t hash() const;
  /// All but the metric name, each as two sizes (u32), its name and its value. Stored ids are hashes of this.
  std::string_view others() const {
    return block_ ? std::string_view(text() + block_[0].name_size, block_[0].others_size)
                  : std::string_view();
  }
  std::size_t memory_bytes() const;
  std::string to_string() const;  // As Prometheus prints it in errors: {__name__="up", job="api"}

  friend bool operator==(const Labels& a, const Labels& b);
  friend bool operator<(const Labels& a, const Labels& b);  // Prometheus's order of series.

  template <typename State>
  friend State AbslHashValue(State state, const Labels& labels) {  // NOLINT(readability-identifier-naming)
    return State::combine(std::move(state), labels.hash());
  }

 private:
  // The block is this header, the metric name, then each other label as two sizes, name and value.
  struct Header {
    std::uint64_t name_hash;
    std::uint64_t others_hash;
    std::uint32_t name_size;
    std::uint32_t others_size;
  };
  const char* text() const { return reinterpret_cast<const char*>(block_.get() + 1); }

  std::shared_ptr<const Header[]> block_;
  bool has_name_ = false;
};

inline std::string_view Labels::metric_name() const {
  return has_name_ ? std::string_view(text(), block_[0].name_size) : std::string_view();
}

inline std::uint64_t Labels::hash() const {
  return block_ ? block_[0].others_hash ^ (has_name_ ? block_[0].name_hash : 0) : 0;
}

}  // namespace sketchcar
