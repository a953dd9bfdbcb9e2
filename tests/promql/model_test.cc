#include <gmock/gmock.h>

#include <bitset>
#include <random>

#include "promql/model/labels.h"
#include "promql/model/matcher.h"
#include "promql/model/time_set.h"

namespace sketchcar {
namespace {

using Names = std::vector<std::string>;

Matcher matcher(MatchType type, const std::string& value, PrometheusVersion version = {}) {
  return *Matcher::create(std::string(kNameLabel), type, value, version);
}

TEST(Labels, AreSortedAndDropEmptyValues) {
  const Labels labels{{"job", "a\"b"}, {"__name__", "up"}, {"gone", ""}, {"Zone", "1"}};
  EXPECT_EQ(labels.to_string(), R"({Zone="1", __name__="up", job="a\"b"})");
  EXPECT_EQ(labels.get("__name__"), "up");
  EXPECT_EQ(labels.get("Zone"), "1");
  EXPECT_EQ(labels.get("jo"), "");
}

TEST(Labels, EqualSetsHashAlikeHoweverTheyWereMade) {
  const Labels full{{"__name__", "up"}, {"a", "1"}, {"b", "2"}};
  const std::pair<Labels, Labels> cases[] = {
      {full.without_name(), {{"b", "2"}, {"a", "1"}}},
      {full.with("a", ""), {{"__name__", "up"}, {"b", "2"}}},
      {full.with("a", "3").without_name(), {{"a", "3"}, {"b", "2"}}},
      {full.without_name().with("c", "3"), {{"a", "1"}, {"b", "2"}, {"c", "3"}}},
      {full.keeping(Names{"__name__", "b", "c"}), {{"__name__", "up"}, {"b", "2"}}},
      {full.dropping(Names{"__name__", "b"}), {{"a", "1"}}},
      {full.keeping(Names{"__name__"}).without_name(), {}},
  };
  for (const auto& [made, written] : cases) {
    EXPECT_EQ(made.to_string(), written.to_string());
    EXPECT_TRUE(made == written && made.hash() == written.hash()) << made.to_string();
    EXPECT_FALSE(made == full || made.hash() == full.hash()) << made.to_string();
  }
}

TEST(Labels, SortAsPrometheusSortsSeries) {
  const Labels ascending[] = {
      {},
      {{"A", "1"}, {"__name__", "z"}},
      {{"__name__", "a"}},
      {{"__name__", "a"}, {"a", "1"}},
      {{"__name__", "b"}},
      {{"a", "10"}},
      {{"a", "9"}},
      {{"a", "9"}, {"b", "1"}},
      {{"a", "é"}},
      {{"ab", "1"}},
  };
  for (const Labels& a : ascending) {
    for (const Labels& b : ascending) EXPECT_EQ(a < b, &a < &b) << a.to_string() << b.to_string();
  }
}

TEST(Matcher, RegexesMatchTheWholeValue) {
  struct Case {
    std::string pattern;
    Names matching;
    Names others;
  };
  const Case cases[] = {
      {"", {""}, {"a"}},
      {"a|b|", {"a", "b", ""}, {"ab"}},
      {"api-(a|b)\\.x", {"api-b.x"}, {"api-bxx", "api-a.xx"}},
      {"5..", {"500", "5é😀"}, {"50", "5é", "5000"}},
      {".+", {"a"}, {""}},
      {".*ab.*ab", {"abab", "aababab"}, {"ab", "ababa"}},
      {"^a$|b", {"a", "b"}, {"ab"}},
      {"(?i)é[0-9]{2}", {"É12"}, {"é1"}},
      {"(?P<n>\\d+)", {"12"}, {"1a"}},
  };
  for (const auto& [pattern, matching, others] : cases) {
    const Matcher yes = matcher(MatchType::kRegex, pattern);
    const Matcher no = matcher(MatchType::kNotRegex, pattern);
    for (const std::string& value : matching)
      EXPECT_TRUE(yes.matches(value) && !no.matches(value)) << pattern << " on " << value;
    for (const std::string& value : others)
      EXPECT_TRUE(!yes.matches(value) && no.matches(value)) << pattern << " on " << value;
  }
}

TEST(Matcher, TheDotTakesANewlineFromVersionThree) {
  for (const char* pattern : {"a.b", ".*", "[a].+"}) {
    EXPECT_TRUE(matcher(MatchType::kRegex, pattern, {3, 0}).matches("a\nb")) << pattern;
    EXPECT_FALSE(matcher(MatchType::kRegex, pattern, {2, 55}).matches("a\nb")) << pattern;
  }
}

TEST(Matcher, RefusesWhatGoDoes) {
  for (const char* pattern : {"(", "a)", "*", "a**", "[b-a]", "\\", "\\C", "(?=a)", "a{1001}", "\xFF"}) {
    EXPECT_FALSE(Matcher::create("a", MatchType::kRegex, pattern, {}).ok()) << pattern;
  }
}

// An empty repetition changes no pattern's meaning, but keeps it off the fast path for simple ones.
TEST(Matcher, SimplePatternsAgreeWithTheGeneralEngine) {
  std::mt19937_64 random(1);
  const auto pick = [&random](const Names& pieces) {
    std::string text;
    for (auto count = random() % 6; count > 0; --count) text += pieces[random() % pieces.size()];
    return text;
  };
  for (int round = 0; round < 2000; ++round) {
    const std::string pattern =
        pick({"a", "b", "é", ".", ".*", ".+", "|", "\\.", "(a|b.)", "(|ab)", "(?:.*b)"});
    const PrometheusVersion version{2 + round % 2, 50};
    const Matcher simple = matcher(MatchType::kRegex, pattern, version);
    const Matcher general = matcher(MatchType::kRegex, "[xy]{0}" + pattern, version);
    for (int attempt = 0; attempt < 30; ++attempt) {
      const std::string value = pick({"a", "b", "é", ".", "\n"});
      ASSERT_EQ(simple.matches(value), general.matches(value)) << pattern << " on " << value;
    }
  }
}

TEST(Selector, ListsItsMetricNamesOnlyWhereTheyAreKnown) {
  const Matcher listed = matcher(MatchType::kRegex, "c|(b|a)|c");
  const Matcher not_b = matcher(MatchType::kNotEqual, "b");
  EXPECT_EQ(Selector{{listed}}.metric_names(), (Names{"a", "b", "c"}));
  EXPECT_EQ((Selector{{not_b, listed}}.metric_names()), (Names{"a", "c"}));
  for (const Matcher& open : {not_b, matcher(MatchType::kRegex, "a|b.*"), matcher(MatchType::kNotRegex, "a"),
                              Matcher::equal("job", "a")}) {
    EXPECT_EQ(Selector{{open}}.metric_names(), std::nullopt) << open.value();
  }
}

using Bits = std::bitset<64>;

Bits bits_of(TimeRange range) {
  Bits bits;
  for (Millis time = range.first; time <= range.last; ++time) bits.set(time);
  return bits;
}

Bits bits_of(const TimeSet& set) {
  Bits bits;
  Millis previous_last = kStartOfTime;
  for (const TimeRange range : set.ranges()) {
    EXPECT_TRUE(!range.empty() && range.first > previous_last + 1) << "ranges touch, or are out of order";
    previous_last = range.last;
    bits |= bits_of(range);
  }
  return bits;
}

TEST(TimeSet, AgreesWithASetOfBits) {
  std::mt19937_64 random(2);
  TimeSet sets[2];
  for (int round = 0; round < 4000; ++round) {
    TimeSet& set = sets[round % 2];
    const TimeSet& other = sets[1 - round % 2];
    const auto first = static_cast<Millis>(4 + random() % 46);
    const TimeRange range{first, first + static_cast<Millis>(random() % 10) - 2};
    const Bits own = bits_of(set);
    const Bits given = bits_of(range);
    ASSERT_EQ(set.contains(range), (own & given) == given);
    ASSERT_EQ(set.overlaps(range), (own & given).any());
    ASSERT_EQ(set.total_length(), own.count());
    ASSERT_EQ(bits_of(set.clipped(range)), own & given);
    ASSERT_EQ(bits_of(set.intersection(other)), own & bits_of(other));
    ASSERT_EQ(bits_of(set.without(other)), own & ~bits_of(other));
    ASSERT_EQ(bits_of(set.moved(2, 0)), own & own << 1 & own << 2);
    ASSERT_EQ(bits_of(set.moved(-1, 1)), own | own << 1 | own >> 1);
    TimeSet both = set;
    both.add(other);
    ASSERT_EQ(bits_of(both), own | bits_of(other));

    const bool adds = random() % 2 == 0;
    adds ? set.add(range) : set.remove(range);
    ASSERT_EQ(bits_of(set), adds ? own | given : own & ~given);
  }
}

}  // namespace
}  // namespace sketchcar
