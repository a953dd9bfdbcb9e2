#include "tests/hub/world.h"

#include "precompute/global/part_builder.h"
#include "promql/eval/route.h"

namespace sketchcar::testing {

SimulatedEdge::SimulatedEdge(std::string edge_id, Labels external_labels, Dataset samples,
                             const Dialect& dialect, double epsilon)
    : id(std::move(edge_id)),
      site{std::move(external_labels)},
      data(std::move(samples)),
      rig(samples_only_plan(), dialect, {.notes_changes = true}),
      epsilon_(epsilon) {
  for (const auto& [labels, unused] : data) {
    for (const auto& [name, value] : site.labels) {
      if (!labels.get(name).empty()) site.own_values[std::string(name)].emplace_back(labels.get(name));
    }
  }
  head_.set_edge_id(id);
  restart();
}

void SimulatedEdge::restart() {
  head_.set_instance(head_.instance() + 1);
  pusher_.emplace(Pusher::Options{.epsilon = epsilon_});
  coder_.reset();
}

wire::Report SimulatedEdge::hello() const {
  wire::Report report;
  report.set_edge_id(id);
  report.set_instance(head_.instance());
  report.mutable_hello()->set_started_at(head_.instance());
  write_site(site, *report.mutable_hello());
  report.mutable_hello()->mutable_targets()->Assign(targets.begin(), targets.end());
  return report;
}

std::vector<wire::Report> SimulatedEdge::obey(const wire::Order& order) {
  const std::lock_guard lock(mutex_);
  wire::Report report = hello();
  if (order.greets()) return {report};
  report.clear_hello();
  if (order.has_call()) {
    ++calls;
    wire::Answer answer;
    Result<PartPlan> plan = PartPlan::read(order.call().part(), rig.dialect.version);
    if (plan.ok()) plan->max_epsilon = std::min(plan->max_epsilon, epsilon_);
    const Status status = !takes_calls ? Error{ErrorCode::kUnavailable, "it takes no calls"}
                          : plan.ok()  ? answer_call(*plan, order.call(), *this, answer)
                                       : plan.error();
    if (!status.ok()) answer.set_error(status.error().message);
    report.set_call(order.call().id());
    report.set_payload(compressed(answer.SerializeAsString()));
    return {report};
  }
  if (order.wishes().needs_new_epoch()) coder_.reset();
  for (const wire::Wish& wish : order.wishes().streams())
    pusher_->want(*PartPlan::read(wish.part(), rig.dialect.version), read_times(wish.missing()),
                  rig.now + wish.lease());
  report.set_wishes(order.wishes().id());
  return {report};
}

std::vector<wire::Report> SimulatedEdge::check() {
  const std::lock_guard lock(mutex_);
  const Shipment shipment =
      pusher_->check({rig.now, rig.store.take_changes(rig.store.progress().settled)}, *this);
  if (shipment.changes.empty() && shipment.updates.empty()) return {};
  if (!coder_) {
    coder_.emplace();
    head_.set_epoch(head_.epoch() + 1);
    head_.set_sequence(0);
  }
  wire::Report head = head_;
  write_changes(shipment.changes, *head.mutable_changes());
  std::vector<wire::Report> frames;
  for (const std::string& bytes : reports_with(head, coder_->encode(shipment.updates)))
    frames.emplace_back().ParseFromString(bytes);
  head_.set_sequence(frames.back().sequence());
  return frames;
}

Result<Answer> SimulatedEdge::evaluate(const ExprPtr& expr, const Grid& grid) {
  return sketchcar::evaluate({.expr = expr, .grid = grid, .dialect = rig.dialect},
                             *rig.store.source(rig.dialect), nullptr);
}

TimeSet SimulatedEdge::held_times(const Expr& expr, const Grid& grid) {
  return steps_in(local_times(expr, grid, rig.dialect, *rig.store.source(rig.dialect), Precision::kExact),
                  grid);
}

Status SimulatedEdge::read_samples(const Selector& selector, TimeRange range,
                                   const Source::TakeSamples& take) {
  return rig.store.source(rig.dialect)->read_samples(selector, range, take);
}

StreamProgress SimulatedEdge::progress(const Selector& /*selector*/) { return rig.store.progress(); }

World::HubParts::HubParts(World& world, const Clock& clock)
    : fleet(world.options.hub, clock),
      planning(world.settings, world.options.dialect, fleet, clock),
      archive(world.settings, world.folder, world.options.dialect.version, fleet, planning, clock),
      reception(fleet, archive),
      wishes(world.options.hub, world.options.dialect.version, planning, world, clock),
      queries(world.options.hub, fleet, planning, world) {}

World::World(std::vector<Dataset> shares, WorldOptions world_options) : options(std::move(world_options)) {
  settings.defaults = options.query;
  for (const std::string& expr : options.queries)
    settings.queries.push_back({.expr = expr, .options = options.query});
  for (Dataset& share : shares) {
    const std::string& id = options.hub.edges.emplace_back(fmt::format("e{}", edges.size()));
    const Labels labels =
        edges.size() < options.labels.size() ? options.labels[edges.size()] : Labels{{"cluster", id}};
    edges.emplace_back(id, labels, std::move(share), options.dialect, options.epsilon);
  }
  settings.hub = options.hub;
  restart_hub();
  exchange();
}

void World::restart_hub() {
  hub.emplace(*this, [this] { return now.load(); });
}

Status World::send(const std::string& edge_id, const wire::Order& order) {
  SimulatedEdge& edge = *std::ranges::find(edges, edge_id, &SimulatedEdge::id);
  if (!edge.is_reachable) return Error{ErrorCode::kUnavailable, "it is not connected"};
  for (const wire::Report& report : edge.obey(order)) deliver(report);
  return {};
}

void World::deliver(const wire::Report& report) {
  static_cast<void>(hub->reception.take(report, report.ByteSizeLong()));  // Answers show what is refused.
}

void World::write_until(Millis time) {
  now = time;
  for (SimulatedEdge& edge : edges) {
    edge.rig.now = time;
    edge.rig.write(edge.data, {written_until_ + 1, time});
    edge.rig.store.maintain();
  }
  written_until_ = time;
}

void World::exchange() {
  for (const SimulatedEdge& edge : edges) {
    if (edge.is_reachable) deliver(edge.hello());
  }
  hub->planning.review();
  constexpr int kMostRounds = 3;  // A frame out of its turn, the wish for an epoch, and that epoch.
  for (int round = 0; round == 0 || (round < kMostRounds && !hub->wishes.is_settled()); ++round) {
    hub->wishes.step(/*knows_holdings=*/true);
    for (SimulatedEdge& edge : edges) {
      if (edge.is_reachable) std::ranges::for_each(edge.check(), carry);
    }
  }
}

void World::run_until(Millis time, Millis stride, const std::function<void()>& each) {
  while (now < time && !::testing::Test::HasFatalFailure()) {
    write_until(std::min(time, now + stride));
    exchange();
    if (each) each();
  }
}

void World::refuse_calls() {
  for (SimulatedEdge& edge : edges) edge.takes_calls = false;
}

Result<Answer> World::ask(std::string_view text, const Grid& grid, bool must_be_exact) const {
  const ExprPtr expr = parsed(text);
  return hub->queries.evaluate(
      {.expr = expr, .grid = grid, .dialect = options.dialect},
      {.text = std::string(text), .expr = expr, .grid = grid, .must_be_exact = must_be_exact});
}

Answer World::truth(std::string_view text, const Grid& grid) const {
  Dataset all;
  for (const SimulatedEdge& edge : edges) {
    for (const auto& [labels, samples] : edge.data) {
      std::vector<Sample>& kept =
          all[with_site_labels(labels, edge.site.labels.dropping(options.hub.replica_labels))];
      kept.assign(samples.begin(), std::ranges::upper_bound(samples, now.load(), {}, &Sample::time));
    }
  }
  return testing::truth(all, text, grid, options.dialect);
}

::testing::AssertionResult World::is_right(std::string_view text, const Grid& grid) const {
  const Result<Answer> answer = ask(text, grid);
  const std::string where = fmt::format(" in {} at {}s", text, (grid.end() - kEpoch) / kSecond);
  if (!answer.ok()) return ::testing::AssertionFailure() << answer.error().message << where;
  const Answer expected = truth(text, grid);
  if (answer->warnings != expected.warnings)
    return ::testing::AssertionFailure() << ::testing::PrintToString(answer->warnings) << where;
  return keeps_its_word(answer, expected) << where;
}

std::uint64_t World::answer_bytes() const {
  std::uint64_t bytes = 0;
  for (const std::shared_ptr<HubEdge>& edge : hub->fleet.edges()) bytes += edge->state().answer_bytes;
  return bytes;
}

std::string World::since(Millis start, std::string_view pattern) const {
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

std::string refusal_of(const Result<Answer>& answer) {
  return answer.ok() ? "answered" : answer.error().message;
}

}  // namespace sketchcar::testing
