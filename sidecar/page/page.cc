#include "sidecar/page/page.h"

#include <algorithm>

#include "sidecar/http/url.h"
#include "sidecar/page/assets.h"

namespace sketchcar {
namespace {

// Trusted Types make the browser refuse any string as HTML, so a slip in the scripts cannot run a label.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

std::string content_type_of(std::string_view name) {
  if (name.ends_with(".svg")) return "image/svg+xml";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".js") ? "text/javascript; charset=utf-8" : "text/html; charset=utf-8";
}

HttpResponse asset_response(std::string_view name) {
  const std::span<const PageAsset> assets = page_assets();
  const auto asset = std::ranges::find(assets, name, &PageAsset::name);
  if (asset == assets.end()) return text_response(404, fmt::format("the page has no file {}", name));
  return {200,
          {{"Content-Type", content_type_of(name)},
           {"Content-Security-Policy", kPolicy},
           {"X-Content-Type-Options", "nosniff"},
           {"Referrer-Policy", "no-referrer"},
           {"Cache-Control", "no-cache"}},
          std::string(asset->text)};
}

HttpResponse serve_file(const HttpRequest& request) {
  const std::string_view path = path_of(request.target);
  return asset_response(path.substr(path.rfind('/') + 1));
}

}  // namespace

void add_page_routes(std::vector<HttpRoute>& routes) {
  routes.push_back({"GET, HEAD", "/", [](const HttpRequest&) { return redirect_response("sketchcar/"); }});
  routes.push_back(
      {"GET, HEAD", "/sketchcar/", [](const HttpRequest&) { return asset_response("index.html"); }});
  routes.push_back({"GET, HEAD", "/sketchcar/assets/*", serve_file});
}

}  // namespace sketchcar
