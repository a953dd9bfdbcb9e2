#include <gtest/gtest.h>

#include <array>
#include <charconv>
#include <cmath>
#include <random>

#include "promql/eval/answer_json.h"
#include "promql/model/number_text.h"
#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::nullopt_t kRefused = std::nullopt;

std::string sample_text(double value) {
  std::array<char, kSampleValueScratch> buffer{};
  return {buffer.data(), write_sample_value(buffer.data(), value)};
}

TEST(NumberText, ValuesAreWrittenAsPrometheusWritesThem) {
  constexpr std::pair<double, const char*> kCases[] = {
      {0, "0"},
      {-0.0, "-0"},
      {-12.5, "-12.5"},
      {0.1 + 0.2, "0.30000000000000004"},
      {1e-6, "0.000001"},
      {1e-7, "1e-07"},
      {0x1p63, "9223372036854776000"},
      {1e20, "100000000000000000000"},
      {1e21, "1e+21"},
      {5e-324, "5e-324"},
      {kInfinity, "+Inf"},
      {-kInfinity, "-Inf"},
      {std::numeric_limits<double>::quiet_NaN(), "NaN"},
  };
  for (const auto& [value, text] : kCases) EXPECT_EQ(sample_text(value), text);
  EXPECT_EQ(format_plain_float(1e-7), "0.0000001");
  EXPECT_EQ(format_plain_float(-1.5e21), "-1500000000000000000000");
}

TEST(NumberText, EveryValueReadsBackFromTheFewestDigits) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 60'000; ++round) {
    const auto digits = static_cast<double>(random() >> random() % 64);
    const double value =
        round % 2 == 0 ? std::bit_cast<double>(random()) : -digits / std::pow(10, random() % 24);
    if (std::isnan(value)) continue;
    const std::string text = sample_text(value);
    ASSERT_LE(text.size(), kMaxSampleValueSize);
    ASSERT_EQ(parse_float(text), value) << text;
    ASSERT_EQ(parse_float(format_plain_float(value)), value) << text;
    if (std::abs(value) >= 1e-4 && std::abs(value) < 1e16) {
      ASSERT_EQ(text, fmt::format("{}", value));
    }
  }
}

TEST(NumberText, ARunOfValuesHasTheDigitsOfTheStandardLibrary) {
  std::mt19937_64 random(2);
  std::vector<double> values;
  for (int exponent = -19; exponent < 53; ++exponent) {
    for (const double edge : {std::ldexp(1, exponent), std::pow(10, exponent % 16 / 3 * 3)})
      values.insert(values.end(), {edge, std::nextafter(edge, 0), std::nextafter(edge, kInfinity)});
    for (int i = 0; i < 500; ++i) {
      const double fraction = std::ldexp(static_cast<double>(random() >> 12 >> (i % 52) << (i % 52)), -52);
      values.push_back(std::ldexp(i % 2 == 0 ? 1 + fraction : -1 - fraction, exponent));
    }
  }
  std::erase_if(values, [](double value) { return std::abs(value) < 1e-6; });
  for (std::span<const double> rest = values; !rest.empty();) {
    const std::size_t count = std::min(1 + random() % SampleValueTexts::kMostValues, rest.size());
    const SampleValueTexts texts(rest.first(count));
    for (std::size_t i = 0; i < count; ++i) {
      std::array<char, kSampleValueScratch> ours{};
      std::array<char, kSampleValueScratch> theirs{};
      ASSERT_EQ(std::string_view(ours.data(), texts.write(ours.data(), i)),
                std::string_view(
                    theirs.data(),
                    std::to_chars(theirs.begin(), theirs.end(), rest[i], std::chars_format::fixed).ptr));
    }
    rest = rest.subspan(count);
  }
}

TEST(NumberText, FloatsAreReadAsGoReadsThem) {
  constexpr std::pair<const char*, std::optional<double>> kCases[] = {
      {"+1.5", 1.5},
      {".5", 0.5},
      {"5.", 5},
      {"1E3", 1000},
      {"0x1p-2", 0.25},
      {"+Inf", kInfinity},
      {"-infinity", -kInfinity},
      {"1e-999", 0},
      {"", kRefused},
      {" 1", kRefused},
      {"1e", kRefused},
      {"+-1", kRefused},
      {"0x10", kRefused},
      {"1e999", kRefused},
      {"-nan", kRefused},
      {"nan(1)", kRefused},
  };
  for (const auto& [text, value] : kCases) EXPECT_EQ(parse_float(text), value) << text;
  EXPECT_TRUE(std::isnan(parse_float("NaN").value_or(0)));
}

TEST(TimeText, DurationsAndTimesAreReadAsPrometheusReadsThem) {
  struct Case {
    Result<Millis> (*parse)(std::string_view);
    const char* text;
    std::optional<Millis> value;
  };
  constexpr Case kCases[] = {
      {parse_duration, "0", 0},
      {parse_duration, "1y1w1d1h1m1s1ms", 373 * kDay + kHour + kMinute + 1001},
      {parse_duration, "2h0m15s", 2 * kHour + 15 * kSecond},
      {parse_duration, "", kRefused},
      {parse_duration, "5", kRefused},
      {parse_duration, "1.5h", kRefused},
      {parse_duration, "1m1h", kRefused},
      {parse_duration, "1m1m", kRefused},
      {parse_duration, "293y", kRefused},
      {parse_api_duration, "0.25", 250},
      {parse_api_duration, "1m", kMinute},
      {parse_api_duration, "1e10", kRefused},
      {parse_api_duration, "NaN", kRefused},
      {parse_api_time, "1700000000.1236", 1'700'000'000'124},
      {parse_api_time, "-1.5", -1500},
      {parse_api_time, "2023-11-14T22:13:20Z", 1'700'000'000'000},
      {parse_api_time, "2023-11-15T03:43:20.1239+05:30", 1'700'000'000'123},
      {parse_api_time, "2023-02-29T00:00:00Z", kRefused},
      {parse_api_time, "2023-11-14T22:13:20", kRefused},
      {parse_api_time, "1969-12-31T23:59:59,9999Z", -1},
      {parse_api_time, "2023-11-14t22:13:20z", kRefused},
      {parse_api_time, "2023-11-14T22:13:20Z ", kRefused},
      {parse_api_time, "2023-11-14T22:13:20+0530", kRefused},
      {parse_api_time, "2023-11-14T24:00:00Z", kRefused},
      {parse_api_time, "2016-12-31T23:59:60Z", kRefused},
      {parse_api_time, "infinite-future", kRefused},
      {parse_api_time, "Inf", kRefused},
  };
  for (const auto& [parse, text, value] : kCases) {
    const Result<Millis> read = parse(text);
    EXPECT_EQ(read.ok() ? std::optional(*read) : kRefused, value) << text;
  }
}

TEST(TimeText, WhatIsWrittenReadsBack) {
  EXPECT_EQ(format_duration(-90 * kDay - 1), "-90d1ms");
  EXPECT_EQ(format_seconds(-50), "-0.050");
  EXPECT_EQ(format_rfc3339(-1), "1969-12-31T23:59:59Z");
  std::mt19937_64 random(2);
  for (int round = 0; round < 5000; ++round) {
    const auto time = static_cast<Millis>(random() >> (22 + random() % 42));
    ASSERT_EQ(*parse_duration(format_duration(time)), time);
    ASSERT_EQ(*parse_api_time(format_seconds(-time)), -time);
    ASSERT_EQ(*parse_api_time(format_rfc3339(time)), floor_to(time, kSecond));
  }
}

Answer answer_of(ValueType type, const Labels& labels, const std::vector<double>& values) {
  Answer answer{.type = type, .matrix = Matrix(values.size()), .grid = {1100, 450, values.size()}};
  answer.matrix.accept(labels, {values});
  return answer;
}

std::string body(std::string_view type, std::string_view result, std::string_view notes = "") {
  return fmt::format(R"({{"status":"success","data":{{"resultType":"{}","result":{}}}{}}})", type, result,
                     notes);
}

TEST(AnswerJson, EachTypeHasPrometheussShape) {
  EXPECT_EQ(to_json(answer_of(ValueType::kMatrix, {{"a", "1"}, {"__name__", "up"}, {"A", "2"}},
                              {1e-7, absent_value(), kInfinity})),
            body("matrix",
                 R"([{"metric":{"A":"2","__name__":"up","a":"1"},"values":[[1.100,"1e-07"],[2,"+Inf"]]}])"));
  EXPECT_EQ(to_json(answer_of(ValueType::kVector, {}, {2.5})),
            body("vector", R"([{"metric":{},"value":[1.100,"2.5"]}])"));
  EXPECT_EQ(to_json(answer_of(ValueType::kScalar, {}, {1e-7})), body("scalar", R"([1.1,"0.0000001"])"));
  EXPECT_EQ(to_json({.type = ValueType::kString, .grid = {0, 1, 1}, .text = "a\n"}),
            body("string", R"([0,"a\n"])"));
  EXPECT_EQ(to_json({.warnings = {"a", "b"}, .infos = {"c"}}),
            body("vector", "[]", R"(,"warnings":["a","b"],"infos":["c"])"));
  EXPECT_EQ(error_json("bad_data", "\"<\xFF"),
            R"({"status":"error","errorType":"bad_data","error":"\"\u003c\ufffd"})");
}

TEST(AnswerJson, EveryStepHasItsOwnTime) {
  for (const Grid grid : {Grid{-20'000'000, 777'000, 60}, Grid{999'999'000'000, 15'000, 900},
                          Grid{1'700'000'000'500, 1500, 9}}) {
    Answer answer{.type = ValueType::kMatrix, .matrix = Matrix(grid.count), .grid = grid};
    std::ranges::fill(answer.matrix.values(answer.matrix.add_row({})), 1);
    std::string points;
    for (std::size_t step = 0; step < grid.count; ++step) {
      const Millis time = grid.at(step);
      points += fmt::format(R"([{}{},"1"],)", time / kSecond, time % kSecond != 0 ? ".500" : "");
    }
    points.back() = ']';
    EXPECT_NE(to_json(answer).find(points), std::string::npos) << grid.start;
  }
}

TEST(AnswerJson, LabelsAreEscapedAsEachVersionDoes) {
  const Answer answer = answer_of(ValueType::kVector, {{"a", "<é\\\t\x01"}}, {1});
  EXPECT_EQ(to_json(answer, {2, 42}),
            body("vector", R"([{"metric":{"a":"\u003cé\\\t\u0001"},"value":[1.100,"1"]}])"));
  EXPECT_EQ(to_json(answer, {3, 5}),
            body("vector", R"([{"metric":{"a":"<é\\\t\u0001"},"value":[1.100,"1"]}])"));
}

}  // namespace
}  // namespace sketchcar
