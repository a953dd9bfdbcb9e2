#include "promql/model/time.h"

#include <chrono>

namespace sketchcar {

Millis system_now() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_epoch).count();
}

}  // namespace sketchcar
