#include "sidecar/present/head_start.h"

namespace sketchcar {
namespace {

/// The query takes the same route as with the real one, but no helper waits for the network.
class UnaskedUpstream final : public Upstream {
 public:
  Result<Matrix> evaluate(const Expr& /*expr*/, const Grid& /*grid*/) override {
    return Error{ErrorCode::kNotCovered, "upstream is not asked ahead"};
  }
};

}  // namespace

HeadStart::HeadStart(Query query, const Store& store, const Present& present, const Caller& caller)
    : query_(std::move(query)), store_(store), present_(present), memory_(caller.new_allowance()) {
  query_.is_overdue = [call = calling_off_.get_token(), is_overdue = std::move(query_.is_overdue)] {
    return call.stop_requested() || (is_overdue && is_overdue());
  };
  if (present.may_have_arrived()) helpers_.emplace([this] { run(); });
}

void HeadStart::run() {
  if (is_taken_.exchange(true)) return;
  bool has_copied = false;
  try {
    copying_.set_value(present_.copy_arrived(*memory_, calling_off_.get_token()));
    has_copied = true;
    if (const std::optional<Tail>& tail = arrived_.get()) answer_ = evaluate_from(*tail);
  } catch (const std::exception&) {
    // The request's own thread evaluates the query then, and reports whatever it meets.
    if (!has_copied) copying_.set_value(std::nullopt);
  }
}

std::optional<Answer> HeadStart::evaluate_from(const Tail& tail) const {
  const std::unique_ptr<Source> source = store_.source(query_.dialect, &tail);
  // Otherwise it would compute the local part only to fail at the rest.
  const TimeSet local = local_times(*query_.expr, query_.grid, query_.dialect, *source, Precision::kExact);
  if (!local.contains(query_.grid.span())) return std::nullopt;
  UnaskedUpstream upstream;
  Result<Answer> answer = evaluate(query_, *source, &upstream);
  return answer.ok() ? std::optional(*std::move(answer)) : std::nullopt;
}

std::optional<Answer> HeadStart::finish() {
  const bool is_right = is_taken_.exchange(true) && arrived_.get() && present_.confirms(*arrived_.get());
  if (!is_right) calling_off_.request_stop();
  helpers_.reset();
  return is_right ? std::move(answer_) : std::nullopt;
}

}  // namespace sketchcar
