#include <algorithm>

#include "config/load.h"
#include "config/sections/sections.h"
#include "promql/model/time_text.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMaxEdgeIdBytes = 100;

bool is_nats(std::string_view url) { return lower_case(url).starts_with("nats://"); }

// The messages never quote a URL, which may hold a password.
Result<std::string> as_nats_urls(std::string_view text) {
  std::string urls;
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t end = std::min(text.find(',', at), text.size());
    const std::string_view url = without_blanks(text.substr(at, end - at));
    at = end + 1;
    const Result<std::string> as_http =
        parse_upstream_url(is_nats(url) ? "http" + std::string(url.substr(4)) : "");
    if (!as_http.ok() || as_http->find('/', std::string_view("http://").size()) != std::string::npos) {
      return invalid_config("write nats://host:4222, or several of those with commas between them");
    }
    urls += (urls.empty() ? "nats" : ",nats") + as_http->substr(4);
  }
  return urls;
}

Result<std::string> as_destination(std::string_view text) {
  if (is_nats(text)) return as_nats_urls(text);
  Result<std::string> url = parse_upstream_url(text);
  if (url.ok() && !url->ends_with("/sketchcar/v1/frames")) return url;
  return invalid_config("write the hub's base URL, as in http://hub:9095, or nats://host:4222");
}

Result<std::string> as_edge_id(std::string_view text) {
  if (!text.empty() && text.size() <= kMaxEdgeIdBytes) return std::string(text);
  return invalid_config("an edge's id must have 1 to {} bytes, as in eu-1", kMaxEdgeIdBytes);
}

Result<double> as_epsilon(std::string_view text) {
  ASSIGN_OR_RETURN(const double epsilon, as_fraction(text));
  if (epsilon < 1) return epsilon;
  return invalid_config("{} must be at least 0 and below 1; 5% is written 0.05", text);
}

Result<std::size_t> as_index(std::string_view text) {
  if (text == "0") return std::size_t{0};
  if (Result<std::size_t> count = as_count(text); count.ok()) return count;
  return invalid_config("{:?} is not 0, 1, 2 or the like", text);
}

Result<bool> as_declining(std::string_view text) {
  ASSIGN_OR_RETURN(const std::string choice, as_choice(text, {"warn", "decline"}));
  return choice == "decline";
}

Millis shortest_window(const Settings& settings) {
  Millis shortest = settings.defaults.window.value_or(kEndOfTime);
  for (const QuerySettings& query : settings.queries) {
    shortest = std::min(shortest, query.options.window.value_or(kEndOfTime));
  }
  return shortest;
}

Result<std::string> as_domain(std::string_view text) {
  if (!text.empty() && text.find_first_of(" \t\r\n.*>") == std::string_view::npos) return std::string(text);
  return invalid_config(
      "write the domain's name as in the NATS server's settings, with no blank, dot, * or >");
}

LinkSettings read_link(const Section& section, Result<std::string> (*as_url)(std::string_view)) {
  LinkSettings link;
  const bool has_url = section.read("url", link.url, as_url);
  section.read("jetstream_domain", link.jetstream_domain, as_domain);
  link.security = read_client_security(section, /*may_be_nats=*/true);
  if (link.is_nats() || (!has_url && section.has("url"))) return link;
  for (const char* key : {"jetstream_domain", "creds_file"}) {
    if (section.has(key)) section.refuse(key, "this is for NATS; set url to nats://host:4222");
  }
  return link;
}

std::optional<TransmitSettings> read_transmit(const Section& section, Millis window) {
  TransmitSettings transmit{.link = read_link(section, as_destination)};
  section.read("edge_id", transmit.edge_id, as_edge_id);
  section.read("sub_window_interval", transmit.interval, as_positive_duration);
  section.read("sub_window_epsilon", transmit.epsilon, as_epsilon);
  section.read("buffer", transmit.buffer, as_positive_duration);
  if (section.empty()) return std::nullopt;
  section.require("url", "http://hub:9095");
  section.require("edge_id", "eu-1");
  for (const auto& [name, limit] : {std::pair{"the window", window}, {"transmit.buffer", transmit.buffer}}) {
    if (transmit.interval < limit) continue;
    section.refuse("sub_window_interval",
                   fmt::format("{} must be shorter than {}, which is {}", format_duration(transmit.interval),
                               name, format_duration(limit)));
  }
  return transmit;
}

std::vector<std::string> read_edges(const Section& section) {
  std::vector<std::string> edges;
  const std::vector<Section> items = section.list("edges", "id");
  for (const Section& item : items) {
    std::string id;
    const bool is_read = item.read("id", id, as_edge_id);
    item.require("id", "eu-1");
    if (!is_read) continue;
    if (std::find(edges.begin(), edges.end(), id) != edges.end())
      item.refuse("id", fmt::format("{:?} is listed twice; give each edge its own id", id));
    edges.push_back(std::move(id));
  }
  if (items.empty() && section.has("edges"))
    section.refuse("edges", "list each edge's id, as in [eu-1, us-1]");
  return edges;
}

std::optional<HubSettings> read_hub(const Section& section) {
  HubSettings hub{.edges = read_edges(section), .link = read_link(section, as_nats_urls)};
  read_replica_labels(section, hub.replica_labels);
  section.read("site_timeout", hub.site_timeout, as_positive_duration);
  section.read("silence_limit", hub.silence_limit, as_positive_duration);
  section.read("partial_answers", hub.declines_partial, as_declining);
  section.read("shard", hub.shard, as_index);
  section.read("shards", hub.shards, as_count);
  if (section.empty()) return std::nullopt;
  section.require("edges", "[eu-1, us-1]");
  if (section.has("auth") && !section.has("url"))
    section.refuse("auth", "this is for NATS; what edges must show goes under security.frames");
  if (section.has("tls") && !section.has("url"))
    section.refuse("tls", "this is for NATS; the listener's certificate goes under security.tls");
  if (hub.shard >= hub.shards)
    section.refuse("shard",
                   fmt::format("counts from 0, so it must be below shards, which is {}", hub.shards));
  if (hub.shards > 1 && !section.has("url"))
    section.refuse("shards", "an edge reaches several hubs only through NATS; set hub.url");
  return hub;
}

}  // namespace

void read_global_settings(const Section& root, Settings& settings) {
  settings.transmit = read_transmit(root.section("transmit"), shortest_window(settings));
  settings.hub = read_hub(root.section("hub"));
  if (settings.hub && settings.transmit)
    root.refuse("hub", "a hub cannot be an edge too; remove hub or transmit");
  if (settings.hub && settings.upstream) root.refuse("hub", "a hub has no upstream; remove hub or upstream");
}

}  // namespace sketchcar
