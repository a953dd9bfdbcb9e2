#include "sidecar/global/broker.h"

#include <nats/nats.h>
#include <xxhash.h>

#include <algorithm>
#include <vector>

#include "sidecar/http/splitting.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

constexpr const char* kStream = "SKETCHCAR";
constexpr const char* kFrameSubject = "sketchcar.frames";
constexpr Millis kTimeout = 2 * kSecond;
constexpr std::int64_t kNanosPerMilli = 1'000'000;
constexpr Millis kLongestMaxAge = 36'500 * kDay;  // Fits in nanoseconds.
constexpr std::int64_t kClusterReplicas = 3;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string notice_subject(std::string_view edge_id) {
  std::string subject = "sketchcar.notices.";
  for (const char c : percent_encode(edge_id)) subject += c == '.' ? "%2E" : std::string(1, c);
  return subject;
}

std::string data_of(const natsMsg* message) {
  return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
}

natsStatus configure(natsOptions* options, std::string_view urls) {
  std::vector<std::string> servers;
  while (!urls.empty()) servers.emplace_back(take_until(urls, ','));
  std::vector<const char*> pointers(servers.size());
  std::transform(servers.begin(), servers.end(), pointers.begin(), [](auto& url) { return url.c_str(); });
  natsOptions_SetAllowReconnect(options, false);
  natsOptions_SetTimeout(options, kTimeout);
  natsOptions_SetWriteDeadline(options, 5 * kTimeout);
  natsOptions_SetSendAsap(options, true);
  // The default handler prints what the next call returns anyway.
  natsOptions_SetErrorHandler(options, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr);
  return natsOptions_SetServers(options, pointers.data(), static_cast<int>(pointers.size()));
}

natsStatus use_tls(natsOptions* options, const TlsFiles& files) {
  natsStatus status = natsOptions_SetSecure(options, true);
  if (status == NATS_OK && !files.ca_file.empty())
    status = natsOptions_LoadCATrustedCertificates(options, files.ca_file.c_str());
  if (status == NATS_OK && !files.cert_file.empty())
    status = natsOptions_LoadCertificatesChain(options, files.cert_file.c_str(), files.key_file.c_str());
  return status;
}

natsStatus use_credentials(natsOptions* options, const Credentials& credentials) {
  if (credentials.user.empty()) return natsOptions_SetToken(options, credentials.secret.c_str());
  return natsOptions_SetUserInfo(options, credentials.user.c_str(), credentials.secret.c_str());
}

}  // namespace

struct Broker::Handles {
  std::string name;
  natsConnection* connection = nullptr;
  jsCtx* jet_stream = nullptr;
  natsSubscription* subscription = nullptr;  // An edge's notices, or a hub's frames.

  Status check(natsStatus status, std::string_view action, jsErrCode code = {}) const {
    if (status == NATS_OK) return {};
    std::string cause = natsStatus_GetText(status);
    if (status == NATS_NO_RESPONDERS)
      cause = "it has no stream until a hub has started, or JetStream is off or down";
    if (const char* detail = nats_GetLastError(nullptr); code != jsErrCode{} && detail != nullptr)
      cause = detail;
    return make_error(ErrorCode::kUnavailable, "cannot {} NATS at {}: {}", action, name, cause);
  }

  Status create_stream(std::int64_t max_age_nanos) const {
    const char* subject = kFrameSubject;
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = kStream;
    config.Subjects = &subject;
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.MaxAge = max_age_nanos;
    config.Replicas = kClusterReplicas;
    jsErrCode code{};
    natsStatus status = js_AddStream(nullptr, jet_stream, &config, nullptr, &code);
    if (code == JSStreamReplicasNotSupportedErr) {  // The server stands alone.
      config.Replicas = 1;
      status = js_AddStream(nullptr, jet_stream, &config, nullptr, &code);
    }
    return check(status, "create the stream in", code);
  }
};

Broker::Broker(std::unique_ptr<Handles> handles) : handles_(std::move(handles)) {}

Broker::~Broker() {
  natsConnection_Close(handles_->connection);  // First, so that nothing below waits for a server.
  natsSubscription_Destroy(handles_->subscription);
  jsCtx_Destroy(handles_->jet_stream);
  natsConnection_Destroy(handles_->connection);
}

std::string Broker::name_of(std::string_view urls) {
  std::string name;
  while (!urls.empty()) {
    const std::string_view url = take_until(urls, ',');
    name.append(name.empty() ? "nats://" : ",nats://").append(url.substr(url.find_last_of("@/") + 1));
  }
  return name;
}

Result<std::unique_ptr<Broker>> Broker::connect(const std::string& urls, const ClientSecurity& security) {
  std::unique_ptr<Broker> broker(new Broker(std::make_unique<Handles>(name_of(urls))));
  Handles& handles = *broker->handles_;
  natsOptions* options = nullptr;
  RETURN_IF_ERROR(handles.check(natsOptions_Create(&options), "connect to"));
  const Owned<natsOptions> owned(options, natsOptions_Destroy);
  RETURN_IF_ERROR(handles.check(configure(options, urls), "connect to"));
  if (security.has_tls_files())
    RETURN_IF_ERROR(handles.check(use_tls(options, security.tls), "set up TLS for"));
  if (security.credentials)
    RETURN_IF_ERROR(handles.check(use_credentials(options, *security.credentials), "connect to"));
  RETURN_IF_ERROR(handles.check(natsConnection_Connect(&handles.connection, options), "connect to"));
  jsOptions patience;
  jsOptions_Init(&patience);
  patience.Wait = kTimeout;
  RETURN_IF_ERROR(
      handles.check(natsConnection_JetStream(&handles.jet_stream, handles.connection, &patience), "use"));
  return broker;
}

Status Broker::publish(std::string_view frame) {
  // A frame holds its edge and its position, so no two are alike.
  const std::string id = fmt::format("{:x}", XXH3_64bits(frame.data(), frame.size()));
  jsPubOptions options;
  jsPubOptions_Init(&options);
  options.MsgId = id.c_str();
  jsErrCode code{};
  const natsStatus status = js_Publish(nullptr, handles_->jet_stream, kFrameSubject, frame.data(),
                                       static_cast<int>(frame.size()), &options, &code);
  return handles_->check(status, "publish to", code);
}

Status Broker::listen_as(std::string_view edge_id) {
  return handles_->check(natsConnection_SubscribeSync(&handles_->subscription, handles_->connection,
                                                      notice_subject(edge_id).c_str()),
                         "subscribe to");
}

std::optional<std::string> Broker::next_notice() {
  int waiting = 0;
  natsSubscription_GetPending(handles_->subscription, &waiting, nullptr);
  natsMsg* message = nullptr;
  if (waiting == 0 || natsSubscription_NextMsg(&message, handles_->subscription, 1) != NATS_OK)
    return std::nullopt;
  const Owned<natsMsg> owned(message, natsMsg_Destroy);
  return data_of(message);
}

Status Broker::provide_stream(Millis max_age) {
  const std::int64_t nanos = std::min(max_age, kLongestMaxAge) * kNanosPerMilli;
  jsStreamInfo* info = nullptr;
  jsErrCode code{};
  natsStatus status = js_GetStreamInfo(&info, handles_->jet_stream, kStream, nullptr, &code);
  if (status == NATS_NOT_FOUND) return handles_->create_stream(nanos);
  RETURN_IF_ERROR(handles_->check(status, "find the stream in", code));
  const Owned<jsStreamInfo> owned(info, jsStreamInfo_Destroy);
  if (info->Config->MaxAge == 0 || info->Config->MaxAge >= nanos) return {};
  info->Config->MaxAge = nanos;
  status = js_UpdateStream(nullptr, handles_->jet_stream, info->Config, nullptr, &code);
  return handles_->check(status, "lengthen the stream in", code);
}

Result<Broker::Extent> Broker::extent() const {
  jsStreamInfo* info = nullptr;
  jsErrCode code{};
  const natsStatus status = js_GetStreamInfo(&info, handles_->jet_stream, kStream, nullptr, &code);
  RETURN_IF_ERROR(handles_->check(status, "find the stream in", code));
  const Owned<jsStreamInfo> owned(info, jsStreamInfo_Destroy);
  // Without a leader, any replica answers, however far behind it is.
  if (info->Cluster != nullptr && info->Config->Replicas > 1 &&
      (info->Cluster->Leader == nullptr || *info->Cluster->Leader == '\0')) {
    return make_error(ErrorCode::kUnavailable, "the stream in NATS at {} has no leader", handles_->name);
  }
  const jsStreamState& state = info->State;
  return Extent{state.Msgs == 0 ? state.LastSeq : state.FirstSeq - 1, state.LastSeq, info->Created};
}

Status Broker::read_after(std::uint64_t number) {
  jsSubOptions options;
  jsSubOptions_Init(&options);
  options.Stream = kStream;
  options.Ordered = true;
  options.Config.DeliverPolicy = js_DeliverByStartSequence;
  options.Config.OptStartSeq = number + 1;
  jsErrCode code{};
  const natsStatus status = js_SubscribeSync(&handles_->subscription, handles_->jet_stream, kFrameSubject,
                                             nullptr, &options, &code);
  return handles_->check(status, "read the stream in", code);
}

Result<std::optional<Broker::StoredFrame>> Broker::next_frame(Millis wait) {
  natsMsg* message = nullptr;
  const natsStatus status = natsSubscription_NextMsg(&message, handles_->subscription, wait);
  if (status == NATS_TIMEOUT) return std::optional<StoredFrame>();
  RETURN_IF_ERROR(handles_->check(status, "read the stream in"));
  const Owned<natsMsg> owned(message, natsMsg_Destroy);
  jsMsgMetaData* about = nullptr;
  RETURN_IF_ERROR(handles_->check(natsMsg_GetMetaData(&about, message), "read the stream in"));
  const Owned<jsMsgMetaData> owned_about(about, jsMsgMetaData_Destroy);
  return std::optional(
      StoredFrame{about->Sequence.Stream, about->Timestamp / kNanosPerMilli, data_of(message)});
}

Status Broker::notify(std::string_view edge_id, std::string_view notice) {
  return handles_->check(natsConnection_Publish(handles_->connection, notice_subject(edge_id).c_str(),
                                                notice.data(), static_cast<int>(notice.size())),
                         "publish to");
}

}  // namespace sketchcar
