#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>

#include "sidecar/cli/backup.h"
#include "sidecar/cli/check.h"
#include "sidecar/cli/doctor.h"
#include "sidecar/cli/plan.h"
#include "sidecar/cli/serve.h"
#include "sidecar/support/version.h"

namespace sketchcar {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

int fail(const char* message) {
  std::fprintf(stderr, "sketchcar: %s\n", message);
  return kFailure;
}

int run(int argc, char** argv) {
  CLI::App app("Answers heavy PromQL from precomputed state, and forwards the rest to Prometheus.",
               "sketchcar");
  app.set_version_flag("--version", "sketchcar " + std::string(kVersion));
  app.require_subcommand(0, 1);

  DoctorFlags doctor_flags;
  CLI::App* doctor_command =
      app.add_subcommand("doctor", "Say what Sketchcar would hold of a Prometheus, and what is in its way");
  doctor_command->add_option("--upstream", doctor_flags.upstream, "The Prometheus to examine")
      ->type_name("URL");
  doctor_command->add_option("--config", doctor_flags.config, "The settings, for credentials and limits")
      ->type_name("FILE");

  ServeFlags flags;
  CLI::App* serve_command = app.add_subcommand("serve", "Take remote writes and answer queries");
  serve_command->add_option("--config", flags.config, "The settings, in YAML")->type_name("FILE");
  serve_command->add_option("--upstream", flags.upstream, "Prometheus, as in http://127.0.0.1:9090")
      ->type_name("URL");
  serve_command->add_option("--listen", flags.listen, "Where to listen; 127.0.0.1:9095 by default")
      ->type_name("ADDRESS");

  PlanFlags plan_flags;
  CLI::App* plan_command =
      app.add_subcommand("plan", "Profile the queries, and print their plan with its reasons");
  plan_command->add_option("--config", plan_flags.config, "The settings, in YAML")->type_name("FILE");
  plan_command->add_option("PATH", plan_flags.paths, "Dashboards and rules: files, folders or globs")
      ->type_name("");
  plan_command->add_flag("--verbose", plan_flags.is_verbose,
                         "Show each query's plan as well as each panel's");
  plan_command->add_option("--upstream", plan_flags.upstream, "The Prometheus to profile")->type_name("URL");
  plan_command->add_option("--format", plan_flags.format, "text (the default), json or dot")
      ->type_name("FORMAT");

  std::vector<std::string> checked;
  CLI::App* check_command = app.add_subcommand("check", "Validate settings, and say which queries are local");
  check_command->add_option("PATH", checked, "The settings, dashboards or rules")->required()->type_name("");

  std::optional<std::string> backup_config;
  std::string destination;
  CLI::App* backup_command =
      app.add_subcommand("backup", "Copy the data folder, also while a server runs on it");
  backup_command->add_option("--config", backup_config, "The settings, in YAML")->type_name("FILE");
  backup_command->add_option("FOLDER", destination, "A new folder for the copy")->required()->type_name("");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kUsageError;
  }
  if (plan_command->parsed() && !plan_flags.config && plan_flags.paths.empty()) {
    fail("plan needs --config FILE, or the path of dashboards or rules");
    return kUsageError;
  }
  if (doctor_command->parsed() && !doctor_flags.config && !doctor_flags.upstream) {
    fail("doctor needs --upstream URL, or --config FILE");
    return kUsageError;
  }
  Status status;
  if (doctor_command->parsed()) status = run_doctor(doctor_flags);
  if (serve_command->parsed()) status = serve(flags);
  if (plan_command->parsed()) status = print_plan(plan_flags);
  if (check_command->parsed()) status = check(checked);
  if (backup_command->parsed()) status = back_up(backup_config, destination);
  return status.ok() ? 0 : fail(status.error().message.c_str());
}

}  // namespace
}  // namespace sketchcar

int main(int argc, char** argv) {
  try {
    return sketchcar::run(argc, argv);
  } catch (const std::exception& error) {
    return sketchcar::fail(error.what());
  }
}
