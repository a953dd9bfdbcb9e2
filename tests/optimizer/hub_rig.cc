#include "tests/optimizer/hub_rig.h"

namespace sketchcar::testing {

Fleet::Fleet(std::vector<Dataset> shares, FleetOptions fleet_options)
    : options(std::move(fleet_options)), oracle_(samples_only_plan(), options.dialect) {
  settings.hub.emplace();
  for (const std::string& expr : options.queries) {
    settings.queries.push_back({.expr = expr, .options = options.query, .hints = options.hints});
  }
  for (Dataset& share : shares) {
    Site& site = sites.emplace_back(Site{fmt::format("e{}", sites.size()), std::move(share)});
    settings.hub->edges.push_back(site.id);
    for (const auto& [labels, samples] : site.data) {
      everything_[options.has_external_labels ? labels.with("cluster", site.id) : labels] = samples;
    }
    restart(site);
  }
  planning = plan_hub(settings, options.dialect);
  hub = make_hub();
  exchange();
}

std::unique_ptr<Hub> Fleet::make_hub() const {
  auto made = std::make_unique<Hub>(HubOptions{.edges = settings.hub.value_or(HubSettings()).edges,
                                               .declines_partial = options.declines_partial,
                                               .clock = [this] { return now; }});
  made->set_plan(planning.plan);
  return made;
}

void Fleet::restart(Site& site) {
  site.edge.reset();
  site.store = std::make_unique<StoreRig>(samples_only_plan(), options.dialect);
  site.written_until = kEpoch - 1;
  restart_edge(site);
}

void Fleet::restart_edge(Site& site) {
  site.edge.reset();
  site.edge =
      std::make_unique<Edge>(site.store->store, EdgeOptions{.id = site.id,
                                                            .instance = ++instances_,
                                                            .epsilon = options.epsilon,
                                                            .max_frame_bytes = options.max_frame_bytes,
                                                            .clock = [this] { return now; }});
}

void Fleet::write_until(Millis time) {
  now = time;
  for (Site& site : sites) {
    site.store->now = time;
    site.store->write(site.data, {site.written_until + 1, time});
    site.store->store.maintain();
    site.written_until = time;
  }
}

void Fleet::take_reply(Site& site, const FrameReply& reply) const {
  site.edge->take_reply(reply);
  if (reply.outcome != FrameReply::Outcome::kOtherPlan) return;
  const Result<HubPlan> adopted = HubPlan::decode(reply.plan);
  ASSERT_TRUE(adopted.ok()) << adopted.error().message;
  if (adopted->id() == site.edge->status().plan_id) return;
  Plan plan = samples_only_plan();
  add_streams(plan, *adopted, kDay, options.dialect);
  site.store->store.replan(plan, options.dialect);
  std::map<std::string, std::string> labels;
  if (options.has_external_labels)
    labels["cluster"] = options.shared_cluster.empty() ? site.id : options.shared_cluster;
  site.edge->follow(*adopted, labels);
}

void Fleet::exchange() {
  for (Site& site : sites) {
    for (int round = 0; !site.is_cut_off; ++round) {
      const std::string* frame = site.edge->next_frame();
      if (frame == nullptr) break;
      const FrameReply reply = hub->receive(site.sent.emplace_back(*frame), Hub::Route::kDirect);
      ASSERT_LT(round, 1000) << site.id << " never settles: " << reply.message;
      take_reply(site, *FrameReply::decode(reply.encode()));
    }
  }
}

void Fleet::run_until(Millis time, Millis stride, const std::function<void()>& each) {
  while (now < time && !::testing::Test::HasFatalFailure()) {
    write_until(std::min(time, now + stride));
    exchange();
    if (each) each();
  }
}

Result<Answer> Fleet::ask(std::string_view text, const Grid& grid) const {
  return hub->evaluate(
      {.expr = parsed(text), .grid = grid, .dialect = options.dialect, .target = options.query.target});
}

Answer Fleet::truth(std::string_view text, const Grid& grid) {
  oracle_.now = now;
  oracle_.write(everything_, {std::exchange(oracle_until_, now) + 1, now});
  Result<Answer> answer = oracle_.ask(text, grid);
  if (!answer.ok()) throw std::invalid_argument(answer.error().message);
  return *std::move(answer);
}

::testing::AssertionResult Fleet::is_right(std::string_view text, const Grid& grid) {
  const Result<Answer> answer = ask(text, grid);
  const std::string where = fmt::format(" in {} at {}s", text, (grid.end() - kEpoch) / kSecond);
  if (!answer.ok()) return ::testing::AssertionFailure() << answer.error().message << where;
  const Answer expected = truth(text, grid);
  if (answer->warnings != expected.warnings) {
    return ::testing::AssertionFailure() << ::testing::PrintToString(answer->warnings) << where;
  }
  return keeps_its_word(answer, expected) << where;
}

std::string Fleet::since(Millis start, std::string_view pattern) const {
  std::string text(pattern);
  return text.replace(text.find("{}"), 2, fmt::format("{}ms", now - start));
}

Dataset made_of(int series, Millis length, const std::function<double(int, int)>& value) {
  Dataset data;
  for (int one = 0; one < series; ++one) {
    const std::string service = fmt::format("s{}", one % 2);
    const std::string pod = fmt::format("p{}", one);
    std::vector<Sample>& samples = data[Labels{{kNameLabel, "level"}, {"service", service}, {"pod", pod}}];
    for (int scrape = 0; kCheck * scrape <= length; ++scrape) {
      const double sample = value(one, scrape);
      if (!is_absent(sample)) samples.push_back({kEpoch + kCheck * scrape, sample});
    }
  }
  return data;
}

::testing::AssertionResult are_identical(const Result<Answer>& one, const Result<Answer>& other) {
  if (!one.ok() || !other.ok())
    return ::testing::AssertionFailure() << (one.ok() ? other : one).error().message;
  if (one->matrix.rows() != other->matrix.rows() || one->warnings != other->warnings) {
    return ::testing::AssertionFailure() << "other series, or " << ::testing::PrintToString(one->warnings);
  }
  for (std::size_t row = 0; row < one->matrix.rows(); ++row) {
    if (one->matrix.labels(row) != other->matrix.labels(row) ||
        !std::ranges::equal(std::as_bytes(one->matrix.row(row).values),
                            std::as_bytes(other->matrix.row(row).values))) {
      return ::testing::AssertionFailure() << one->matrix.labels(row).to_string() << " differs";
    }
  }
  return ::testing::AssertionSuccess();
}

Batch batch_of(std::string_view frame) { return *Batch::decode(Frame::decode(frame)->payload, 1 << 30); }

}  // namespace sketchcar::testing
