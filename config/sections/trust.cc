#include "config/sections/sections.h"

namespace sketchcar {
namespace {

Result<double> as_share(std::string_view text) {
  ASSIGN_OR_RETURN(const double share, as_fraction(text));
  if (share > 1) return invalid_config("{} is above 1; one in a hundred is 0.01 or 1%", text);
  return share;
}

Result<bool> is_second_choice(std::string_view text, std::string_view first, std::string_view second) {
  ASSIGN_OR_RETURN(const std::string choice, as_choice(text, {first, second}));
  return choice == second;
}

}  // namespace

void read_trust_settings(const Section& root, Settings& settings) {
  const Section section = root.section("trust");
  TrustSettings& trust = settings.trust;
  section.read("mode", trust.is_shadow, [](auto text) { return is_second_choice(text, "serve", "shadow"); });
  section.read("alerts", trust.approximates_alerts,
               [](auto text) { return is_second_choice(text, "exact", "approximate"); });
  section.read("audit_share", trust.audit_share, as_share);
  section.read("audit_interval", trust.audit_interval, as_duration);
  section.read("audit_max_load", trust.audit_max_load, as_share);
  if (trust.audit_max_load == 0) {
    section.refuse("audit_max_load", "must be above 0; to turn audits off, write audit_share: 0");
  }
}

}  // namespace sketchcar
