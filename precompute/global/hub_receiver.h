#pragma once

#include "precompute/global/hub_state.h"

namespace sketchcar {

/// Does the work of Hub::receive(). Requires HubState::writer_mutex.
FrameReply receive_frame(HubState& hub, std::string_view bytes, Hub::Route route, const Hub::Persist& persist,
                         Millis came_at);

}  // namespace sketchcar
