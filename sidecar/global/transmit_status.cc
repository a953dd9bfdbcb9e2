#include "sidecar/global/transmit_status.h"

#include "sidecar/support/exposition.h"

namespace sketchcar {

std::string transmit_metrics(const TransmitStatus& status) {
  ExposedMetric up("sketchcar_transmit_up", "gauge", "Whether frames get through to the hub.");
  ExposedMetric frames("sketchcar_transmit_frames_total", "counter", "Frames acknowledged.");
  ExposedMetric bytes("sketchcar_transmit_bytes_total", "counter", "Bytes in the frames acknowledged.");
  ExposedMetric resyncs("sketchcar_transmit_resyncs_total", "counter", "Resyncs that a hub asked for.");
  up.add({}, status.error.empty() ? 1 : 0);
  frames.add({}, static_cast<double>(status.frames));
  bytes.add({}, static_cast<double>(status.bytes));
  resyncs.add({}, static_cast<double>(status.resyncs));
  return up.text() + frames.text() + bytes.text() + resyncs.text();
}

}  // namespace sketchcar
