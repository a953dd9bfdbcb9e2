#pragma once

#include <string>
#include <string_view>

#include "config/security_settings.h"

namespace sketchcar {

constexpr const char* kAuthorizationHeader = "Authorization";
constexpr const char* kTenantHeader = "X-Scope-OrgID";

/// The value of the Authorization header that shows `credentials`.
std::string authorization_for(const Credentials& credentials);

/// Whether that value shows `credentials`. The time taken does not tell how near it came.
bool shows(std::string_view authorization, const Credentials& credentials);

}  // namespace sketchcar
