#pragma once

#include "promql/functions/window_function.h"

namespace sketchcar {

/// Roughly how many nanoseconds each way of reading one series takes. A read chooses its way by these, and
/// the optimizer predicts by them what panes and tables would save.
class ReadCosts {
 public:
  struct Shape {
    const WindowFunction* function;  ///< Null for plain samples.
    Millis length;                   ///< Of a window.
    Millis step;
    double windows;
    Millis interval;  ///< Between samples.
  };

  explicit ReadCosts(const Shape& shape);

  double of_samples() const;
  /// The lesser of that and of taking whole chunks from their summaries.
  double without_panes() const;
  /// Of `panes` in all, and of `pieces` stretches of samples that together have `pieces_length`.
  double of_panes(double panes, double pieces, double pieces_length) const;

 private:
  double length_read() const;
  double of_pieces(double pieces, double length) const;

  Shape shape_;
  bool ranks_;
  double sample_ns_;
};

}  // namespace sketchcar
