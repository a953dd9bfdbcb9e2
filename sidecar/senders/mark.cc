#include "sidecar/senders/mark.h"

#include "promql/parser/printer.h"

namespace sketchcar {

std::string Mark::to_string() const { return to_promql(Selector{{Matcher::equal(name, value)}}); }

}  // namespace sketchcar
