#include "sidecar/global/broker.h"

#include <nats/nats.h>
#include <xxhash.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "promql/model/splitting.h"
#include "sidecar/http/url.h"

namespace sketchcar {
namespace {

constexpr const char* kStream = "SKETCHCAR";
constexpr const char* kFrameSubject = "sketchcar.frames";
/// The description that marks a stream whose max_age is the hubs' to raise.
constexpr const char* kOwnStream = "Managed by Sketchcar";
constexpr Millis kTimeout = 2 * kSecond;
constexpr Millis kHeartbeat = 5 * kSecond;
constexpr std::int64_t kNanosPerMilli = 1'000'000;
constexpr Millis kLongestMaxAge = 36'500 * kDay;  // Fits in nanoseconds.
constexpr std::int64_t kClusterReplicas = 3;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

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
  natsOptions_SetPingInterval(options, 15 * kSecond);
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
  if (credentials.user.empty()) return natsOptions_SetToken(options, credentials.secret.get().c_str());
  return natsOptions_SetUserInfo(options, credentials.user.c_str(), credentials.secret.get().c_str());
}

}  // namespace

std::string subject_for(std::string_view prefix, std::string_view edge_id) {
  std::string subject = fmt::format("{}.", prefix);
  for (const char c : percent_encode(edge_id)) subject += c == '.' ? "%2E" : std::string(1, c);
  return subject;
}

struct Broker::Handles {
  std::string name;
  std::string domain;
  natsConnection* connection = nullptr;
  jsCtx* jet_stream = nullptr;
  natsSubscription* subscription = nullptr;  // To a subject, or to the stream.
  std::uint64_t delivered = 0;               // How many frames the subscription has given.

  Status check(natsStatus status, std::string_view action, jsErrCode code = {}) const {
    if (status == NATS_OK) return {};
    std::string cause = natsStatus_GetText(status);
    if (status == NATS_NO_RESPONDERS)
      cause =
          "it has no stream until a hub has started, or JetStream is off, down or in another "
          "jetstream_domain";
    if (const char* detail = nats_GetLastError(nullptr); code != jsErrCode{} && detail != nullptr)
      cause = detail;
    return make_error(ErrorCode::kUnavailable, "cannot {} NATS at {}: {}", action, name, cause);
  }

  /// Calls JetStream's API about the stream, for what the client library cannot say. The reply has a
  /// `config`.
  Result<nlohmann::json> call(std::string_view method, const nlohmann::json& body,
                              std::string_view action) const {
    const std::string subject =
        fmt::format("$JS.{}{}API.{}.{}", domain, domain.empty() ? "" : ".", method, kStream);
    natsMsg* message = nullptr;
    RETURN_IF_ERROR(check(
        natsConnection_RequestString(&message, connection, subject.c_str(), body.dump().c_str(), kTimeout),
        action));
    const Owned<natsMsg> owned(message, natsMsg_Destroy);
    const std::string text = data_of(message);
    nlohmann::json reply = nlohmann::json::parse(text, nullptr, false);
    if (reply.contains("config") && reply["config"].is_object()) return reply;
    return make_error(ErrorCode::kUnavailable, "cannot {} NATS at {}: {}", action, name, text);
  }

  // An update replaces the whole configuration, and js_UpdateStream() would leave out every setting that is
  // newer than the client library.
  Status update_stream(const char* key, std::int64_t value) const {
    constexpr std::string_view kAction = "update the stream in";
    ASSIGN_OR_RETURN(nlohmann::json info, call("STREAM.INFO", nlohmann::json::object(), kAction));
    info["config"][key] = value;
    RETURN_IF_ERROR(call("STREAM.UPDATE", info["config"], kAction));
    return {};
  }

  Status create_stream(std::int64_t max_age_nanos) const {
    const char* subject = kFrameSubject;
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = kStream;
    config.Description = kOwnStream;
    config.Subjects = &subject;
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.MaxAge = max_age_nanos;
    config.Replicas = kClusterReplicas;
    jsErrCode code{};
    natsStatus status = js_AddStream(nullptr, jet_stream, &config, nullptr, &code);
    const bool stands_alone = code == JSStreamReplicasNotSupportedErr;
    if (stands_alone || code == JSClusterNoPeersErr || code == JSInsufficientResourcesErr) {
      config.Replicas = stands_alone ? 1 : 2;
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

Result<std::shared_ptr<Broker>> Broker::connect(const LinkSettings& link) {
  const auto& [urls, domain, security] = link;
  std::shared_ptr<Broker> broker(new Broker(std::make_unique<Handles>(name_of(urls), domain)));
  Handles& handles = *broker->handles_;
  natsOptions* options = nullptr;
  RETURN_IF_ERROR(handles.check(natsOptions_Create(&options), "connect to"));
  const Owned<natsOptions> owned(options, natsOptions_Destroy);
  RETURN_IF_ERROR(handles.check(configure(options, urls), "connect to"));
  if (security.has_tls_files())
    RETURN_IF_ERROR(handles.check(use_tls(options, security.tls), "set up TLS for"));
  if (security.credentials)
    RETURN_IF_ERROR(handles.check(use_credentials(options, *security.credentials), "connect to"));
  if (const char* const file = security.creds_file.c_str(); *file != '\0')
    RETURN_IF_ERROR(handles.check(natsOptions_SetUserCredentialsFromFiles(options, file, nullptr),
                                  "read creds_file for"));
  RETURN_IF_ERROR(handles.check(natsConnection_Connect(&handles.connection, options), "connect to"));
  jsOptions patience;
  jsOptions_Init(&patience);
  patience.Wait = kTimeout;
  if (!domain.empty()) patience.Domain = domain.c_str();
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

Status Broker::send(const std::string& subject, std::string_view bytes, const std::string& reply_to) {
  const auto size = static_cast<int>(bytes.size());
  natsConnection* const connection = handles_->connection;
  return handles_->check(
      reply_to.empty()
          ? natsConnection_Publish(connection, subject.c_str(), bytes.data(), size)
          : natsConnection_PublishRequest(connection, subject.c_str(), reply_to.c_str(), bytes.data(), size),
      "publish to");
}

Status Broker::listen_to(const std::string& subject) {
  natsStatus status =
      natsConnection_SubscribeSync(&handles_->subscription, handles_->connection, subject.c_str());
  if (status == NATS_OK) status = natsConnection_FlushTimeout(handles_->connection, kTimeout);
  return handles_->check(status, "subscribe to");
}

Result<std::optional<Broker::Message>> Broker::next_message(Millis wait) {
  natsMsg* message = nullptr;
  const natsStatus status = natsSubscription_NextMsg(&message, handles_->subscription, wait);
  if (status == NATS_TIMEOUT || status == NATS_NO_RESPONDERS) return std::optional<Message>();
  RETURN_IF_ERROR(handles_->check(status, "listen to"));
  const Owned<natsMsg> owned(message, natsMsg_Destroy);
  const char* const reply_to = natsMsg_GetReply(message);
  return std::optional(Message{reply_to != nullptr ? reply_to : "", data_of(message)});
}

Result<Millis> Broker::provide_stream(Millis max_age) {
  const std::int64_t nanos = std::min(max_age, kLongestMaxAge) * kNanosPerMilli;
  jsStreamInfo* info = nullptr;
  jsErrCode code{};
  const natsStatus status = js_GetStreamInfo(&info, handles_->jet_stream, kStream, nullptr, &code);
  if (status == NATS_NOT_FOUND) {
    RETURN_IF_ERROR(handles_->create_stream(nanos));
    return max_age;
  }
  RETURN_IF_ERROR(handles_->check(status, "find the stream in", code));
  const Owned<jsStreamInfo> owned(info, jsStreamInfo_Destroy);
  const jsStreamConfig& config = *info->Config;
  const bool is_own = config.Description != nullptr && std::string_view(config.Description) == kOwnStream;
  // The cluster may still have been forming. This fails if it has no third node.
  if (is_own && config.Replicas == 2)
    static_cast<void>(handles_->update_stream("num_replicas", kClusterReplicas));
  if (config.MaxAge == 0 || config.MaxAge >= nanos) return max_age;
  if (!is_own) return config.MaxAge / kNanosPerMilli;
  RETURN_IF_ERROR(handles_->update_stream("max_age", nanos));
  return max_age;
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
  constexpr std::string_view kAction = "read the stream in";
  natsInbox* inbox = nullptr;
  RETURN_IF_ERROR(handles_->check(natsInbox_Create(&inbox), kAction));
  const Owned<natsInbox> owned(inbox, natsInbox_Destroy);
  // The library's ordered consumer, but with a max_ack_pending of -1, which the library leaves out. NATS
  // would then fill in the stream's consumer limit, and refuse that in a consumer that does not acknowledge.
  const nlohmann::json config = {{"deliver_subject", inbox},
                                 {"filter_subject", kFrameSubject},
                                 {"deliver_policy", "by_start_sequence"},
                                 {"opt_start_seq", number + 1},
                                 {"ack_policy", "none"},
                                 {"max_ack_pending", -1},
                                 {"flow_control", true},
                                 {"idle_heartbeat", kHeartbeat * kNanosPerMilli},
                                 {"num_replicas", 1},
                                 {"mem_storage", true}};
  ASSIGN_OR_RETURN(
      nlohmann::json consumer,
      handles_->call("CONSUMER.CREATE", {{"stream_name", kStream}, {"config", config}}, kAction));
  const std::string name = consumer["name"].is_string() ? consumer["name"].get<std::string>() : "";
  jsSubOptions options;
  jsSubOptions_Init(&options);
  options.Stream = kStream;
  options.Consumer = name.c_str();
  options.Config.MemoryStorage = true;  // The library compares this with the consumer's.
  jsErrCode code{};
  const natsStatus status = js_SubscribeSync(&handles_->subscription, handles_->jet_stream, kFrameSubject,
                                             nullptr, &options, &code);
  return handles_->check(status, kAction, code);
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
  if (about->Sequence.Consumer != ++handles_->delivered)
    return make_error(ErrorCode::kUnavailable, "a frame was lost on its way from NATS at {}", handles_->name);
  return std::optional(
      StoredFrame{about->Sequence.Stream, about->Timestamp / kNanosPerMilli, data_of(message)});
}

}  // namespace sketchcar
