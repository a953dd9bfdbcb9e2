#pragma once

namespace sketchcar {

/// What the store's basic steps take beside ReadCosts, in nanoseconds and bytes. Where a name follows, it is
/// the case of sketchcar_benchmarks that measures it. The others are estimates.
struct UnitCosts {
  double open_block_ns = 300;      ///< For each series, in each block that a read touches.
  double fold_sample_ns = 8;       ///< sample_folded, into a pane
  double sketch_sample_ns = 27;    ///< sample_folded/sum_and_sketch
  double operate_ns = 3.4;         ///< table_built/exact, taken for any operator on one value
  double ddsketch_update_ns = 7;   ///< table_built/ddsketch
  double sketch_update_ns = 45;    ///< table_built, for the other families
  double read_cell_ns = 0.4;       ///< table_read/exact
  double read_key_ns = 220;        ///< table_read, for Count-Min and Count-Sketch
  double read_sketch_byte_ns = 1;  ///< table_read over a cell's size, for the other families
  double rank_value_ns = 15;
  double write_pane_ns = 200;
  double write_value_ns = 25;  ///< One value of the response.
  double request_ns = 100'000;

  double head_series_bytes = 250;  ///< For each active series, planned or not.
  double pane_bytes = 40;          ///< On disk, without a sketch.
  double cell_bytes = 8.5;
  double steady_cell_bytes = 1;  ///< Counts seldom change, and a block of one value keeps only that.
  double row_bytes = 200;
};

/// The exchange rates that make one figure of the kinds of cost, in nanoseconds of CPU a second.
struct Prices {
  double byte = 0.12;        ///< A core is worth about 8 GiB of memory,
  double disk_byte = 0.012;  ///< or ten times as much disk, which is read through the page cache.
  double query_ns = 100;     ///< Someone is waiting for a query, but not for maintenance.
};

struct Cost {
  double maintenance_ns = 0;  ///< Each second.
  double query_ns = 0;        ///< Each second.
  double bytes = 0;           ///< Of tables.
  double disk_bytes = 0;      ///< Of panes.

  Cost& operator+=(const Cost& other) {
    maintenance_ns += other.maintenance_ns;
    query_ns += other.query_ns;
    bytes += other.bytes;
    disk_bytes += other.disk_bytes;
    return *this;
  }
  double total(const Prices& prices) const {
    return maintenance_ns + prices.query_ns * query_ns + prices.byte * bytes + prices.disk_byte * disk_bytes;
  }
};

}  // namespace sketchcar
