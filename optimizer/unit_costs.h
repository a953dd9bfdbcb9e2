#pragma once

namespace sketchcar {

/// What the store's basic steps take, in nanoseconds and bytes. Where a name follows, it is the case of
/// sketchcar_benchmarks that measures it. The others are estimates.
struct UnitCosts {
  double ingest_sample_ns = 40;      ///< sample_appended
  double read_sample_ns = 2;         ///< sample_decoded
  double fold_sample_ns = 8;         ///< sample_folded, into a pane
  double sketch_sample_ns = 27;      ///< sample_folded/sum_and_sketch
  double read_pane_ns = 25;          ///< pane_read
  double read_sketch_pane_ns = 150;  ///< sketch_pane_read
  double operate_ns = 3.4;           ///< table_built/exact, taken for any operator on one value
  double ddsketch_update_ns = 7;     ///< table_built/ddsketch
  double sketch_update_ns = 45;      ///< table_built, for the other families
  double read_cell_ns = 0.4;         ///< table_read/exact
  double read_key_ns = 220;          ///< table_read, for Count-Min and Count-Sketch
  double read_sketch_byte_ns = 1;    ///< table_read over a cell's size, for the other families
  double rank_sample_ns = 8;         ///< Reading one sample for an exact quantile.
  double rank_value_ns = 15;
  double open_samples_ns = 200;
  double write_value_ns = 25;  ///< One value of the response.
  double request_ns = 100'000;

  double sample_bytes = 3;    ///< sample_appended
  double series_bytes = 950;  ///< Its labels, index entries and uncompressed newest samples.
  double cell_bytes = 8.5;
  double steady_cell_bytes = 1;  ///< Counts seldom change, and a block of one value keeps only that.
  double row_bytes = 200;
};

/// The exchange rates that make one figure of the three kinds of cost, in nanoseconds of CPU a second.
struct Prices {
  double byte = 0.12;     ///< A core is worth about 8 GiB.
  double query_ns = 100;  ///< Someone is waiting for a query, but not for upkeep.
};

struct Cost {
  double ingest_ns = 0;  ///< Each second.
  double query_ns = 0;   ///< Each second.
  double bytes = 0;

  Cost& operator+=(const Cost& other) {
    ingest_ns += other.ingest_ns;
    query_ns += other.query_ns;
    bytes += other.bytes;
    return *this;
  }
  double total(const Prices& prices) const {
    return ingest_ns + prices.query_ns * query_ns + prices.byte * bytes;
  }
};

}  // namespace sketchcar
