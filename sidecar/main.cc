#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>

#include "sidecar/cli/check.h"
#include "sidecar/cli/serve.h"
#include "sidecar/version.h"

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

  ServeFlags flags;
  CLI::App* serve_command = app.add_subcommand("serve", "Take remote writes and answer queries");
  serve_command->add_option("--config", flags.config, "The settings, in YAML")->type_name("FILE");
  serve_command->add_option("--upstream", flags.upstream, "Prometheus, as in http://127.0.0.1:9090")
      ->type_name("URL");
  serve_command->add_option("--listen", flags.listen, "Where to listen; 127.0.0.1:9095 by default")
      ->type_name("ADDRESS");

  std::string file;
  CLI::App* check_command = app.add_subcommand("check", "Validate settings, and say which queries are local");
  check_command->add_option("FILE", file, "The settings, in YAML")->required()->type_name("");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kUsageError;
  }
  const Status status = serve_command->parsed() ? serve(flags) : check(file);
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
