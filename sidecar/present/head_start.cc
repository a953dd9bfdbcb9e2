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
  query_.is_overdue = [this, is_overdue = std::move(query_.is_overdue)] {
    return is_called_off_ || (is_overdue && is_overdue());
  };
  if (present.may_have_arrived()) helpers_.emplace([this] { run(); });
}

void HeadStart::run() {
  if (is_taken_.exchange(true)) return;
  copying_.set_value(present_.copy_arrived(*memory_));
  const std::optional<Tail>& tail = arrived_.get();
  if (!tail) return;
  UnaskedUpstream upstream;
  Result<Answer> answer = evaluate(query_, *store_.source(query_.dialect, &*tail), &upstream);
  if (answer.ok()) answer_ = *std::move(answer);
}

std::optional<Answer> HeadStart::finish() {
  const bool is_right = is_taken_.exchange(true) && arrived_.get() && present_.confirms(*arrived_.get());
  is_called_off_ = !is_right;
  helpers_.reset();
  return is_right ? std::move(answer_) : std::nullopt;
}

}  // namespace sketchcar
