#pragma once

#include <optional>

#include "promql/eval/evaluator.h"
#include "promql/eval/source.h"
#include "sidecar/http/client.h"

namespace sketchcar {

/// Asks Prometheus for parts of one query, on behalf of the request that made it.
class HttpUpstream final : public Upstream {
 public:
  /// The parameters of that request which its parts must share.
  struct Options {
    std::optional<Millis> lookback;
    Millis timeout = 0;
    std::size_t max_points = 0;
  };

  /// The headers of `request`, credentials and tenant among them, are passed on. Both must outlive this.
  HttpUpstream(HttpClient& client, const HttpRequest& request, Options options)
      : client_(client), request_(request), options_(options) {}

  Result<Matrix> evaluate(const Expr& expr, const Grid& grid) override;
  /// Likewise, but with all that the reply holds. Fails with kExecution where Prometheus does.
  Result<Answer> answer(const Expr& expr, const Grid& grid);
  HttpRequest request_for(const std::string& promql, const Grid& grid) const;

 private:
  /// `whole` may be null.
  Result<Matrix> fetch(const Expr& expr, const Grid& grid, Answer* whole);

  HttpClient& client_;
  const HttpRequest& request_;
  Options options_;
};

}  // namespace sketchcar
