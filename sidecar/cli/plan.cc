#include "sidecar/cli/plan.h"

#include "optimizer/explain/explanation.h"
#include "sidecar/cli/serve.h"
#include "sidecar/cli/sources.h"
#include "sidecar/engine/engine.h"
#include "sidecar/http/pooled_client.h"
#include "sidecar/hub/reports.h"
#include "sidecar/planning/formats.h"
#include "sidecar/planning/sources.h"
#include "sidecar/upstream/facts.h"
#include "sidecar/upstream/head_stats.h"
#include "sidecar/upstream/relabeling.h"
#include "sidecar/upstream/remote_stores.h"
#include "sidecar/upstream/suitability.h"

namespace sketchcar {
namespace {

void warn(std::string_view message) { fmt::print(stderr, "sketchcar: {}\n", message); }

/// As a server on `settings.listen` would find them.
Result<StreamFacts> fetch_stream_facts(HttpClient& upstream, const Settings& settings) {
  ASSIGN_OR_RETURN(const UpstreamFacts facts, fetch_facts(upstream, configured_dialect(settings)));
  ASSIGN_OR_RETURN(std::vector<RemoteStore> stores, fetch_remote_stores(upstream, facts));
  return StreamFacts{facts.dialect, facts.external_labels,
                     rules_feeding(facts.remote_writes, settings.listen.port),
                     forwarding_rules_for(facts, std::move(stores), settings, system_now())};
}

Forwarding fetch_forwarding(HttpClient& upstream, const StreamFacts& facts, const Settings& settings) {
  FidelityCheck fidelity(&upstream);
  if (const Status checked = fidelity.refresh(facts, system_now()); !checked.ok())
    warn("a server may forward more than is shown: " + checked.error().message);
  return forwarding_of(facts, settings, fidelity.ambiguous());
}

/// `upstream` may be null.
Optimized profile_and_plan(const Settings& settings, const StreamFacts& facts, HttpClient* upstream) {
  const Dialect& dialect = facts.dialect;
  Profiler profiler;
  if (upstream != nullptr) {
    profiler.set_forwarding(fetch_forwarding(*upstream, facts, settings));
    if (const std::optional<HeadStats> head = fetch_head_stats(*upstream))
      profiler.set_active_series(head->series);
  }
  const HttpRequest no_headers;
  const std::atomic<bool> never = false;
  const ProfileSources sources(settings, dialect, nullptr, upstream, no_headers, system_now, never);
  Optimized optimized;
  const Status measured =
      profiler.inform([&](Profiles& profiles) { optimized = optimize(settings, dialect, profiles); },
                      sources.all(), system_now());
  if (!measured.ok()) warn("some statistics are not measured: " + measured.error().message);
  return optimized;
}

Result<Optimized> plan_for(const Settings& settings) {
  std::string obstacle = "there is no upstream to profile";
  if (settings.upstream) {
    ASSIGN_OR_RETURN(const ServerUrl url, ServerUrl::parse(settings.upstream->url));
    PooledClient client(url, profiling_patience(settings.profiling), settings.upstream->security,
                        settings.security.tenant);
    const Result<StreamFacts> facts = fetch_stream_facts(client, settings);
    if (facts.ok()) return profile_and_plan(settings, *facts, &client);
    obstacle = facts.error().message;
  }
  warn(obstacle + "; planning from hints and defaults");
  return profile_and_plan(settings, {configured_dialect(settings)}, nullptr);
}

}  // namespace

Status print_plan(const PlanFlags& flags) {
  ASSIGN_OR_RETURN(const PlanFormat format, plan_format(flags.format));
  ASSIGN_OR_RETURN(Settings settings, settings_for({.config = flags.config, .upstream = flags.upstream}));
  RETURN_IF_ERROR(add_sources(flags.paths, settings));
  for (const std::string& note : notes_on_sources(settings)) warn(note);
  if (settings.hub) {
    fmt::print("{}",
               render_hub_plan(plan_hub(settings, configured_dialect(settings)), *settings.hub, format.name));
  } else {
    ASSIGN_OR_RETURN(const Optimized optimized, plan_for(settings));
    for (const std::string& warning : optimized.warnings) warn(warning);
    Explanation explanation = *optimized.explanation;
    explanation.panels = report_panels(settings, explanation);
    const bool is_brief = format.name == "text" && !flags.is_verbose && !explanation.panels.empty();
    fmt::print("{}", is_brief ? render_panels(explanation.panels) + describe_memory(explanation)
                              : format.render(explanation));
  }
  if (std::fflush(stdout) != 0) return Error{ErrorCode::kUnavailable, "cannot write to standard output"};
  return {};
}

}  // namespace sketchcar
