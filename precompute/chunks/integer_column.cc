#include "precompute/chunks/integer_column.h"

#include <algorithm>
#include <functional>

#include "promql/model/cpu_dispatch.h"

namespace sketchcar {
namespace {

enum Shape : std::uint8_t { kLine = 0, kSteps = 1 };

std::uint8_t* write_shaped(Shape shape, std::uint64_t parameter, Words words, const PackingPlan& plan,
                           std::uint8_t* out) {
  *out++ = shape;
  return write_packed(words, plan, write_varint(out, zigzag(parameter)));
}

/// Steps that are all the line's slope but for the patches, as those of times are where a few scrapes were
/// missed. It ends with `slice`.
void read_breaks(ByteReader& in, WordSlice slice, std::uint64_t first, ColumnLine& line) {
  read_patches(in, slice.count - 1, [&](std::size_t index, std::uint64_t offset) {
    if (index >= slice.from) line.add({std::min(index + 1, slice.to), first});
    first += offset;
  });
  line.add({slice.to, first});
}

[[gnu::flatten]] SKETCHCAR_CPU_CLONES bool pick_from_line(ByteReader& column, Picks& picks, double scale,
                                                          double* out) {
  ByteReader in = column;
  if (in.byte() != kLine) return false;
  const std::uint64_t slope = unzigzag(in.varint());
  std::uint64_t reference = 0;
  const Offsets words = read_offsets(in, WordSlice::whole(picks.count), slope, reference);
  if (!in.ok()) return false;
  const std::size_t from = picks.from;
  const std::size_t to = picks.to;
  const auto pick_all = [&](auto scaled) {
    const auto put = [&](std::size_t index, std::uint64_t offset) {
      out[index - from] =
          scaled(static_cast<double>(static_cast<std::int64_t>(words.on_line(index) + offset)));
    };
    put(from, words.offset(from));
    put(to - 1, words.offset(to - 1));
    const std::size_t shift = from - picks.first;
    const std::uint32_t* next = picks.indices;
    for (; *next + shift < to; ++next) put(*next + shift, words.offset(*next + shift));
    picks.indices = next;
    read_patches(in, picks.count, [&](std::size_t index, std::uint64_t offset) {
      if (index - from < to - from) put(index, offset);
    });
  };
  scale == 1 ? pick_all(std::identity()) : pick_all([scale](double digits) { return digits / scale; });
  if (!in.ok()) column.fail();
  return true;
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
  // Any part of a line is read by itself, and twice as fast as steps, which is worth a few bits a word.
  const std::size_t worth = std::min(by_steps.bits, 5 * words.size());
  return by_line.bits <= by_steps.bits + worth ? write_shaped(kLine, slope, residuals, by_line, out)
                                               : write_shaped(kSteps, words[0], steps, by_steps, out);
}

void read_column(ByteReader& in, WordSlice slice, std::uint64_t* out) {
  const std::uint8_t shape = in.byte();
  const std::uint64_t parameter = unzigzag(in.varint());
  if (shape == kLine) return read_packed(in, slice, parameter, out);
  if (shape != kSteps) return in.fail();
  std::uint64_t usual = 0;
  const Offsets steps = read_offsets(in, {.count = slice.count - 1, .from = 0, .to = slice.to - 1}, 0, usual);
  if (steps.width == 0) {
    ColumnLine line;
    read_breaks(in, slice, parameter, line);
    return draw_line(slice.from, line.pieces(), usual, out);
  }
  unpack_words(steps, out);
  read_patches(in, slice.count - 1,
               [=](std::size_t index, std::uint64_t offset) { out[index] = usual + offset; });
  add_up_steps(parameter, slice.to, out);
}

bool read_line(ByteReader in, std::size_t count, ColumnLine& line) {
  const std::uint8_t shape = in.byte();
  const std::uint64_t parameter = unzigzag(in.varint());
  std::uint64_t reference = 0;
  if (shape > kSteps ||
      read_offsets(in, WordSlice::whole(shape == kLine ? count : count - 1), 0, reference).width > 0)
    return false;
  line.slope = shape == kLine ? parameter : reference;
  if (shape == kSteps) {
    read_breaks(in, WordSlice::whole(count), parameter, line);
    return in.ok();
  }
  read_patches(in, count, [&](std::size_t index, std::uint64_t offset) {
    line.add({index, reference});
    line.add({index + 1, reference + offset});
  });
  line.add({count, reference});
  return in.ok();
}

bool pick_digits(ByteReader& in, Picks& picks, double scale, double* out) {
  return pick_from_line(in, picks, scale, out);
}

void read_digits(ByteReader& in, WordSlice slice, double scale, double* out) {
  if (ByteReader line = in; line.byte() == kLine) {
    const std::uint64_t slope = unzigzag(line.varint());
    std::uint64_t reference = 0;
    unpack_digits(read_offsets(line, slice, slope, reference), scale, out + slice.from);
    read_patches(line, slice.count, [=](std::size_t index, std::uint64_t offset) {
      const std::uint64_t word = reference + slope * index + offset;
      out[index] = as_double(static_cast<std::int64_t>(word)) / scale;
    });
    in = line;
    return;
  }
  alignas(64) WordArray words;
  std::fill_n(&words[slice.to - 1], kSpareWords + 1, 0);
  read_column(in, slice, words.data());
  if (in.ok()) values_of_digits(&words[slice.from], slice.to - slice.from, scale, out + slice.from);
}

}  // namespace sketchcar
