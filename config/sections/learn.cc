#include "config/sections/sections.h"

namespace sketchcar {

Result<bool> as_switch(std::string_view text) {
  ASSIGN_OR_RETURN(const std::string word, as_choice(text, {"true", "false", "on", "off", "yes", "no"}));
  return word == "true" || word == "on" || word == "yes";
}

void read_learn_settings(const Section& root, Settings& settings) {
  const Section section = root.section("learn");
  LearnSettings& learn = settings.learn;
  section.read("enabled", learn.is_enabled, as_switch);
  section.read("min_upstream_time", learn.min_upstream_time, as_duration);
  section.read("retire_after", learn.retire_after, as_positive_duration);
  section.read("max_lookback", learn.max_lookback, as_positive_duration);
  section.read("max_queries", learn.max_queries, as_count);
}

}  // namespace sketchcar
