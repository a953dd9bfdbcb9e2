// Both kinds of index, in memory and in a block, against a look at each series' labels.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "precompute/blocks/block_builder.h"

namespace sketchcar {
namespace {

using Random = std::mt19937_64;

/// More names than number_groups() takes as columns. Label k has about 3k + 1 values, and may be missing.
constexpr std::uint64_t kNames = 12;

std::string name_of(std::uint64_t label) { return fmt::format("l{:02}", label); }

std::vector<Labels> random_series(Random& random, std::size_t count) {
  std::set<Labels> distinct;
  std::vector<Labels> all;
  while (all.size() < count) {
    Labels labels{{kNameLabel, "m"}};
    for (std::uint64_t label = 0; label < kNames; ++label) {
      if (random() % 3 != 0)
        labels = labels.with(name_of(label), fmt::format("v{}", random() % (3 * label + 1)));
    }
    if (distinct.insert(labels).second) all.push_back(labels);
  }
  return all;
}

Selector random_selector(Random& random) {
  constexpr const char* kValues[] = {"", "v0", "v1", "v20", "none"};
  constexpr const char* kPatterns[] = {"",      ".*",  ".+",     "v1.*",       "v1|v20",
                                       "v2|v2", "v0|", "v[0-3]", "none|v7|v11"};
  constexpr MatchType kTypes[] = {MatchType::kEqual, MatchType::kNotEqual, MatchType::kRegex,
                                  MatchType::kNotRegex};
  Selector selector{{Matcher::equal(std::string(kNameLabel), "m")}};
  for (std::uint64_t count = random() % 4; count > 0; --count) {
    const std::uint64_t type = random() % std::size(kTypes);
    const char* value =
        type < 2 ? kValues[random() % std::size(kValues)] : kPatterns[random() % std::size(kPatterns)];
    selector.matchers.push_back(*Matcher::create(name_of(random() % (kNames + 1)), kTypes[type], value, {}));
  }
  return selector;
}

Grouping random_grouping(Random& random) {
  Grouping grouping{.without = random() % 2 == 0};
  const std::uint64_t rarity = 1 + random() % 6;
  for (std::uint64_t label = 0; label <= kNames; ++label) {
    if (random() % rarity == 0) grouping.labels.push_back(name_of(label));
  }
  return grouping;
}

std::string group_of(const Labels& labels, const Grouping& grouping) {
  std::string key;
  for (const auto& [name, value] : labels.all()) {
    if ((std::ranges::count(grouping.labels, name) > 0) != grouping.without)
      key += fmt::format("{}={},", name, value);
  }
  return key;
}

void check(const SeriesIndex& index, const std::vector<Labels>& series, Random& random) {
  ASSERT_EQ(index.size(), series.size());
  for (std::uint32_t number = 0; number < series.size(); ++number) {
    ASSERT_TRUE(index.labels("m", number) == series[number]);
    ASSERT_EQ(index.find(SeriesId::of(series[number])), number);
  }
  EXPECT_FALSE(index.find(SeriesId::of({{"other", "x"}})));
  for (int round = 0; round < 200; ++round) {
    const Selector selector = random_selector(random);
    std::vector<std::uint32_t> expected;
    for (std::uint32_t number = 0; number < series.size(); ++number) {
      if (selector.matches(series[number])) expected.push_back(number);
    }
    ASSERT_EQ(index.select(selector), expected) << "round " << round;

    const Grouping grouping = random_grouping(random);
    const std::vector<std::uint32_t> groups = index.number_groups(expected, grouping);
    ASSERT_EQ(groups.size(), expected.size());
    std::map<std::string, std::uint32_t> numbers;
    std::map<std::uint32_t, std::string> keys;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const std::string key = group_of(series[expected[i]], grouping);
      ASSERT_EQ(numbers.try_emplace(key, groups[i]).first->second, groups[i]) << key << " is split";
      ASSERT_EQ(keys.try_emplace(groups[i], key).first->second, key) << "two groups share a number";
    }
  }
}

TEST(SeriesIndex, SelectsAndGroupsInMemory) {
  Random random(1);
  for (const std::size_t count : {0, 1, 20, 300}) {
    const std::vector<Labels> series = random_series(random, count);
    IndexBuilder index;
    for (const Labels& labels : series) index.add(SeriesId::of(labels), labels);
    check(index, series, random);
  }
}

TEST(SeriesIndex, SelectsAndGroupsInABlock) {
  Random random(2);
  BlockFolder folder("");
  for (const std::size_t count : {1, 20, 300}) {
    const std::vector<Labels> series = random_series(random, count);
    SampleBuffer samples;
    samples.push_back({1, 1});
    BlockBuilder block(folder);
    block.add(nullptr, [&](SectionWriter& section) {
      for (const Labels& labels : series) section.add_samples(labels, samples.span());
    });
    const Result<BlockBuilder::Layers> sections = block.finish();
    ASSERT_TRUE(sections.ok());
    sections->at(0)->with_index([&](const SeriesIndex& index) { check(index, series, random); });
    EXPECT_FALSE(sections->at(0)->is_damaged());
  }
}

}  // namespace
}  // namespace sketchcar
