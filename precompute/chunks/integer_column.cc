#include "precompute/chunks/integer_column.h"

namespace sketchcar {
namespace {

enum Shape : std::uint8_t { kLine = 0, kSteps = 1 };

std::uint8_t* write_shaped(Shape shape, std::uint64_t parameter, Words words, const PackingPlan& plan,
                           std::uint8_t* out) {
  *out++ = shape;
  return write_packed(words, plan, write_varint(out, zigzag(parameter)));
}

}  // namespace

std::uint8_t* write_column(Words words, std::uint64_t slope, std::uint8_t* out) {
  WordArray step_array;
  for (std::size_t i = 1; i < words.size(); ++i) step_array[i - 1] = words[i] - words[i - 1];
  const Words steps(step_array.data(), words.size() - 1);
  const PackingPlan by_steps = plan_packing(steps);
  if (by_steps.bits == 0) return write_shaped(kLine, by_steps.reference, words, {.reference = words[0]}, out);

  WordArray residual_array;
  for (std::size_t i = 0; i < words.size(); ++i) residual_array[i] = words[i] - slope * i;
  const Words residuals(residual_array.data(), words.size());
  const PackingPlan by_line = plan_packing(residuals);
  return by_line.bits <= by_steps.bits ? write_shaped(kLine, slope, residuals, by_line, out)
                                       : write_shaped(kSteps, words[0], steps, by_steps, out);
}

void read_column(ByteReader& in, WordSlice slice, std::uint64_t* out) {
  const std::uint8_t shape = in.byte();
  const std::uint64_t parameter = unzigzag(in.varint());
  if (shape == kLine) {
    read_packed(in, slice, out);
    if (parameter != 0) add_line(parameter * slice.from, parameter, slice.to - slice.from, out + slice.from);
  } else if (shape == kSteps) {
    read_packed(in, {.count = slice.count - 1, .from = 0, .to = slice.to - 1}, out);
    add_up_steps(parameter, slice.to, out);
  } else {
    in.fail();
  }
}

}  // namespace sketchcar
