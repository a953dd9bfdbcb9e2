#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "promql/model/matcher.h"
#include "promql/parser/ast.h"

namespace sketchcar {

/// Tells a series from the others of its metric in every layer: a 128-bit hash of its other labels.
struct SeriesId {
  static SeriesId of(const Labels& labels);

  std::uint64_t low = 0;
  std::uint64_t high = 0;
  friend auto operator<=>(SeriesId, SeriesId) = default;

  struct Hash {
    std::size_t operator()(SeriesId id) const { return id.low; }
  };
};

/// The labels of one metric's series in one layer, both ways round. Series are numbered from 0, and so are
/// the distinct pairs of a label's name and value. The metric's name is no part of it.
class SeriesIndex {
 public:
  using Numbers = std::span<const std::uint32_t>;

  virtual ~SeriesIndex() = default;

  virtual std::size_t size() const = 0;
  virtual SeriesId id(std::uint32_t series) const = 0;
  virtual std::optional<std::uint32_t> find(SeriesId id) const = 0;
  /// In order of name.
  virtual Numbers pairs_of(std::uint32_t series) const = 0;

  virtual Label label(std::uint32_t pair) const = 0;
  virtual std::optional<std::uint32_t> find_pair(Label label) const = 0;
  /// Ascending.
  virtual Numbers series_with(std::uint32_t pair) const = 0;
  virtual std::vector<std::string_view> names() const = 0;
  virtual void for_each_pair(std::string_view name,
                             absl::FunctionRef<void(std::uint32_t pair)> visit) const = 0;

  Labels labels(std::string_view metric, std::uint32_t series) const;
  /// Ascending. Takes no notice of matchers on the metric name.
  std::vector<std::uint32_t> select(const Selector& selector) const;
  /// For each of `series`, a number that it shares only with those of its group.
  std::vector<std::uint32_t> number_groups(Numbers series, const Grouping& grouping) const;
};

}  // namespace sketchcar
