#pragma once

#include "sidecar/api/role.h"
#include "sidecar/engine/engine.h"
#include "sidecar/planning/planning.h"

namespace sketchcar {

/// Sketchcar's reports on itself. Safe on any thread.
class StatusApi {
 public:
  /// `upstream` may be null. It and the references must outlive this.
  StatusApi(const Settings& settings, const Engine& engine, const Planning& planning,
            const HttpClient* upstream, const Metrics& metrics, Clock clock)
      : settings_(settings),
        engine_(engine),
        planning_(planning),
        upstream_(upstream),
        metrics_(metrics),
        clock_(std::move(clock)) {}

  /// 200 once queries can be answered or forwarded, and until then 503 with the cause.
  HttpResponse ready() const;
  HttpResponse status() const;
  HttpResponse metrics() const;
  // Call these before the first request. What they are given must outlive the last.
  void report_on(const Role& role) { role_ = &role; }
  void answer_from(const AllSites& sites) { sites_ = &sites; }

 private:
  StoreStatus store_status() const;
  StorageStatus storage_status() const;

  const Settings& settings_;
  const Engine& engine_;
  const Planning& planning_;
  const HttpClient* upstream_;
  const Metrics& metrics_;
  const Clock clock_;
  const Role* role_ = nullptr;
  const AllSites* sites_ = nullptr;
};

}  // namespace sketchcar
