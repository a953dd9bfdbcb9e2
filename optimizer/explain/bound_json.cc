#include "optimizer/explain/bound_json.h"

#include <nlohmann/json.hpp>

namespace sketchcar {
namespace {

using Json = nlohmann::json;
using Kind = Bound::Kind;

constexpr int kDeepestFormula = 256;

Error lacks(std::string_view kind, std::string_view what) {
  return make_error(ErrorCode::kBadData, "a formula of kind {} needs {}", kind, what);
}

const Json& member(const Json& node, const char* key) {
  static const Json kAbsent;
  return node.contains(key) ? node[key] : kAbsent;
}

Result<double> number_at(const Json& node, const char* key, std::string_view kind) {
  const Json& number = member(node, key);
  if (number.is_number() && number.get<double>() >= 0) return number.get<double>();
  return lacks(kind, fmt::format("a `{}` of 0 or more", key));
}

Result<Bound> combine(const Json& node, const std::string& kind, std::vector<Bound> operands) {
  if (kind == name_of(Kind::kScaled)) {
    ASSIGN_OR_RETURN(const double factor, number_at(node, "factor", kind));
    if (operands.size() != 1) return lacks(kind, "one operand");
    return Bound::scaled(factor, std::move(operands.front()));
  }
  for (const auto& [known, make] : {std::pair{Kind::kSum, &Bound::sum},
                                    {Kind::kProduct, &Bound::product},
                                    {Kind::kMax, &Bound::max},
                                    {Kind::kUnionBound, &Bound::union_bound}}) {
    if (kind != name_of(known)) continue;
    // With none, a bound that was lost would read as zero.
    if (operands.empty()) return lacks(kind, "`operands`");
    return make(std::move(operands));
  }
  return make_error(ErrorCode::kBadData, "\"{}\" is no kind of formula", kind);
}

Result<Bound> read_bound(const Json& node, int depth) {
  if (depth > kDeepestFormula) return Error{ErrorCode::kBadData, "the formula is nested too deeply"};
  if (!member(node, "kind").is_string())
    return Error{ErrorCode::kBadData, "a formula is a JSON object with a `kind`"};
  const auto kind = node["kind"].get<std::string>();
  if (kind == name_of(Kind::kZero)) return Bound();
  if (kind == name_of(Kind::kConstant)) {
    ASSIGN_OR_RETURN(const double value, number_at(node, "value", kind));
    return Bound::constant(value);
  }
  if (kind == name_of(Kind::kUnknown)) {
    if (!member(node, "statistic").is_string()) return lacks(kind, "a `statistic`");
    return Bound::unknown(node["statistic"].get<std::string>());
  }
  std::vector<Bound> operands;
  for (const Json& operand : member(node, "operands")) {
    ASSIGN_OR_RETURN(operands.emplace_back(), read_bound(operand, depth + 1));
  }
  return combine(node, kind, std::move(operands));
}

}  // namespace

Result<Bound> parse_bound(std::string_view json) {
  return read_bound(Json::parse(json, nullptr, /*allow_exceptions=*/false), 0);
}

}  // namespace sketchcar
