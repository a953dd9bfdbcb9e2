#include "sidecar/api/errors.h"

#include "promql/eval/answer_json.h"

namespace sketchcar {

HttpResponse error_response(const Error& error) {
  switch (error.code) {
    case ErrorCode::kBadData: return json_response(400, error_json("bad_data", error.message));
    case ErrorCode::kTimeout: return json_response(503, error_json("timeout", error.message));
    case ErrorCode::kUnavailable: return json_response(503, error_json("unavailable", error.message));
    default: return json_response(422, error_json("execution", error.message));
  }
}

}  // namespace sketchcar
