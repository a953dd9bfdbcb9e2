#include "sidecar/senders/known_pairs.h"

#include "config/text_file.h"
#include "sidecar/storage/data_folder.h"
#include "sidecar/support/json.h"

namespace sketchcar {
namespace {

constexpr std::string_view kFile = "replicas";
constexpr int kFormatVersion = 1;
/// Where a replica is named after its pod, each rollout brings new ones.
constexpr std::size_t kMaxTwins = 64;

bool is_in(const auto& pair, const Mark& replica) {
  return pair.first.name == replica.name &&
         (pair.first.value == replica.value || std::ranges::count(pair.second.twins, replica.value) > 0);
}

}  // namespace

KnownPairs::KnownPairs(const DataFolder* folder) : folder_(folder) {
  if (folder == nullptr || !folder->has(kFile)) return;
  const Result<std::string> bytes = read_file(folder->path_of(kFile));
  Result<Pairs> pairs = bytes.ok() ? decode(*bytes) : bytes.error();
  if (pairs.ok()) {
    pairs_ = *std::move(pairs);
  } else {
    folder->set_aside(kFile, pairs.error().message);
  }
}

bool KnownPairs::are_twins(const Mark& one, const Mark& other) const {
  return one != other && std::ranges::any_of(pairs_, [&](const auto& pair) {
           return is_in(pair, one) && is_in(pair, other);
         });
}

bool KnownPairs::is_paired(const Mark& replica) const {
  return has_twins(replica) || stored_as(replica) != replica;
}

Mark KnownPairs::leader_of(const Mark& stored_as) const {
  const auto pair = pairs_.find(stored_as);
  return pair != pairs_.end() ? Mark{stored_as.name, pair->second.leader} : stored_as;
}

Mark KnownPairs::stored_as(const Mark& replica) const {
  const auto found = std::ranges::find_if(pairs_, [&](const auto& pair) { return is_in(pair, replica); });
  return found != pairs_.end() ? found->first : replica;
}

Status KnownPairs::add_twin(const Mark& stored_as, const Mark& twin) {
  Pairs pairs = pairs_;
  std::vector<std::string>& twins = pairs.try_emplace(stored_as, Pair{stored_as.value}).first->second.twins;
  if (twins.size() >= kMaxTwins) twins.erase(twins.begin());
  twins.push_back(twin.value);
  return replace(std::move(pairs));
}

Status KnownPairs::set_leader(const Mark& stored_as, const Mark& leader) {
  Pairs pairs = pairs_;
  pairs[stored_as].leader = leader.value;
  return replace(std::move(pairs));
}

Result<KnownPairs::Pairs> KnownPairs::decode(std::string_view bytes) {
  try {
    const Json json = Json::parse(bytes);
    if (const int version = json.at("version"); version != kFormatVersion)
      return make_error(ErrorCode::kCorrupt, "its format is version {}, and not {}", version, kFormatVersion);
    Pairs pairs;
    for (const Json& pair : json.at("pairs")) {
      pairs[{pair.at("label"), pair.at("stored_as")}] = {pair.at("leader"),
                                                         pair.at("twins").get<std::vector<std::string>>()};
    }
    return pairs;
  } catch (const Json::exception& error) {
    return Error{ErrorCode::kCorrupt, error.what()};
  }
}

Status KnownPairs::replace(Pairs pairs) {
  Json list = Json::array();
  for (const auto& [mark, pair] : pairs)
    list.push_back(
        {{"label", mark.name}, {"stored_as", mark.value}, {"leader", pair.leader}, {"twins", pair.twins}});
  if (folder_ != nullptr)
    RETURN_IF_ERROR(write_atomically(folder_->path_of(kFile),
                                     dump({{"version", kFormatVersion}, {"pairs", list}}) + '\n'));
  pairs_ = std::move(pairs);
  return {};
}

}  // namespace sketchcar
