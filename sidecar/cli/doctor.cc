#include "sidecar/cli/doctor.h"

#include <algorithm>
#include <cstdio>

#include "sidecar/cli/doctor_sizes.h"
#include "sidecar/cli/serve.h"
#include "sidecar/http/pooled_client.h"
#include "sidecar/planning/sources.h"

namespace sketchcar {
namespace {

Error with_advice(const Error& error) {
  const std::string_view advice =
      error.code == ErrorCode::kUnsupported
          ? "If a guard is in front, give --config a file with its credentials under upstream.auth."
          : "Check that Prometheus is running, and that this is its base URL.";
  const std::string_view message = error.message;
  return make_error(error.code, "{}\n{}", message.substr(0, message.find('\n')), advice);
}

std::string name_of(const Survey& survey) {
  const UpstreamFacts& facts = survey.facts;
  if (facts.shows_version) return "Prometheus " + facts.dialect.version.to_string();
  if (!facts.unknown_version.empty()) return fmt::format("Prometheus {:?}", facts.unknown_version);
  return facts.other_product.empty() ? "a server that names no version" : facts.other_product;
}

std::string describe(std::vector<Obstacle> obstacles) {
  if (obstacles.empty()) return "\nNothing was found that would keep it from helping.\n";
  std::ranges::stable_partition(obstacles, &Obstacle::is_fatal);
  std::string text;
  for (const auto& [cause, remedy, is_fatal] : obstacles)
    text += fmt::format("\n{}: {}.\n  {}\n", is_fatal ? "Blocker" : "To do", cause, remedy);
  return text;
}

}  // namespace

Status run_doctor(const DoctorFlags& flags) {
  ASSIGN_OR_RETURN(const Settings settings,
                   settings_for({.config = flags.config, .upstream = flags.upstream}));
  if (!settings.upstream)
    return Error{ErrorCode::kInvalidConfig, "there is no Prometheus to examine; give --upstream URL"};
  ASSIGN_OR_RETURN(const ServerUrl url, ServerUrl::parse(settings.upstream->url));
  PooledClient client(url, profiling_patience(settings.profiling), settings.upstream->security,
                      settings.security.tenant);
  const Millis now = system_now();
  const Result<Survey> survey = survey_upstream(client, settings, now);
  if (!survey.ok()) return with_advice(survey.error());

  std::vector<Obstacle> obstacles = find_obstacles(*survey, settings, now);
  fmt::print("{} is {}.\n", url.without_credentials(), name_of(*survey));
  if (!survey->is_agent && survey->facts.has_remote_read)
    fmt::print("\n{}", describe_sizes(*survey, settings, obstacles));
  fmt::print("{}", describe(obstacles));
  if (std::fflush(stdout) != 0) return Error{ErrorCode::kUnavailable, "cannot write to standard output"};
  if (std::ranges::any_of(obstacles, &Obstacle::is_fatal))
    return Error{ErrorCode::kUnsupported, "no query would be answered locally until each blocker is gone"};
  return {};
}

}  // namespace sketchcar
