#include "sidecar/edge/answerer.h"

#include "precompute/global/frame.h"
#include "precompute/global/part_builder.h"

namespace sketchcar {
namespace {

constexpr std::size_t kMostWorkers = 16;

Status fill(const wire::Call& call, const Settings& settings, OwnSite& site, wire::Answer& out) {
  if (!call.has_part()) {
    ASSIGN_OR_RETURN(*out.mutable_body(), site.get(call.target()));
    return {};
  }
  if (call.part().expr().size() > settings.limits.max_query_bytes)
    return Error{ErrorCode::kTooLarge, "the query is longer than the edge's limits.max_query_bytes"};
  ASSIGN_OR_RETURN(PartPlan plan, PartPlan::read(call.part(), read_version(call.version())));
  plan.max_epsilon = std::min(plan.max_epsilon, settings.transmit->epsilon);
  return answer_call(plan, call, site, out);
}

}  // namespace

Answerer::Answerer(const Settings& settings, Engine& engine, const Api& api, HubLink& link, wire::Report head,
                   std::shared_ptr<QueryBudget> memory)
    : settings_(settings),
      engine_(engine),
      api_(api),
      link_(link),
      head_(std::move(head)),
      memory_(std::move(memory)) {}

Answerer::~Answerer() {
  const std::lock_guard lock(mutex_);
  for (Job& job : jobs_) job.cancelled.request_stop();
}

void Answerer::take(const wire::Call& call, const std::string& reply_to) {
  const std::lock_guard lock(mutex_);
  Job& job = jobs_.emplace_back(call, reply_to);
  job.caller = {
      job.cancelled.get_token(),
      Caller::Steady::now() + std::chrono::milliseconds(std::clamp<Millis>(call.timeout(), 0, kDay)),
      memory_};
  if (workers_.size() < std::min(jobs_.size(), kMostWorkers))
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  has_job_.notify_one();
}

void Answerer::cancel(std::uint64_t call_id) {
  const std::lock_guard lock(mutex_);
  for (Job& job : jobs_) {
    if (job.call.id() == call_id) job.cancelled.request_stop();
  }
}

std::set<std::string> Answerer::awaited_by() const {
  std::set<std::string> hubs;
  const std::lock_guard lock(mutex_);
  for (const Job& job : jobs_) hubs.insert(job.reply_to);
  return hubs;
}

void Answerer::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto next = [this] { return std::ranges::find(jobs_, false, &Job::is_taken); };
  while (has_job_.wait(lock, stop, [&] { return next() != jobs_.end(); })) {
    const auto job = next();
    job->is_taken = true;
    lock.unlock();
    wire::Report head = head_;
    head.set_call(job->call.id());
    if (!job->caller.is_overdue()) {
      for (const std::string& report : reports_with(head, compressed(answer(*job).SerializeAsString()))) {
        if (job->caller.has_left() || !link_.report(report, job->reply_to).ok()) break;
        bytes_sent_ += report.size();
      }
    }
    lock.lock();
    jobs_.erase(job);
  }
}

wire::Answer Answerer::answer(const Job& job) const {
  const wire::Call& call = job.call;
  const Millis lookback = std::min(call.lookback(), kEndOfTime / 8);
  OwnSite site(
      settings_, engine_, api_,
      {job.caller, read_version(call.version()), lookback > 0 ? std::optional(lookback) : std::nullopt});
  wire::Answer answer;
  if (const Status status = fill(call, settings_, site, answer); !status.ok()) {
    answer.set_error(status.error().message);
    answer.set_is_query_fault(status.error().code == ErrorCode::kExecution);
  }
  return answer;
}

}  // namespace sketchcar
