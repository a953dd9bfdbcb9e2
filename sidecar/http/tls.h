#pragma once

#include <memory>

#include "config/security_settings.h"
#include "promql/model/result.h"

struct ssl_ctx_st;

namespace sketchcar {

/// A certificate and its key, for TLS 1.2 and later. Safe on any thread.
class TlsContext {
 public:
  /// Fails with kInvalidConfig, naming the file that is not what it should be.
  static Result<TlsContext> load(const TlsFiles& files);

  const TlsFiles& files() const { return files_; }
  /// The caller owns one reference to it.
  ssl_ctx_st* share() const;

 private:
  TlsContext();
  TlsFiles files_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace sketchcar
