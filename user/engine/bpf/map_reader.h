// Moves what the BPF maps have gained into the ledger, so that rows and totals cover the same
// counts.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "engine/bpf/stack_reader.h"
#include "events/plan.h"
#include "loader/tally_program.h"
#include "model/ledger.h"

namespace perftally {

class MapReader {
 public:
  // `stacks` is null unless the plan keeps them.
  MapReader(TallyProgram& program, Ledger& ledger, const Plan& plan, StackReader* stacks);

  // Takes in the rows of the threads that have exited, and histograms and stacks if they need the
  // room.
  void collect();
  Totals read();

  // How often a target left a CPU, as of the last read().
  std::uint64_t switches() const { return switches_; }
  MapUse use() const { return {threads_, taken_.size(), program_.cgroups_held()}; }

 private:
  using Banks = TallyProgram::RowBanks;
  using Key = std::tuple<std::uint64_t, std::uint32_t, std::int32_t>;

  // A row as the map or the ring held it.
  struct Copy {
    pt_row_key key;
    pt_label label;
    std::vector<pt_banks> banks;
  };
  // What the ledger has of a row that is still in the map.
  struct Taken {
    std::vector<pt_banks> banks;
    std::uint64_t last_read = 0;
  };

  void add_increments(const pt_row_key& key, const pt_label& label);
  void take_closed_rows();
  void follow_cgroups();
  void take_closed(const pt_row_key& key, const pt_label& label, Banks banks);
  void take_resting(const pt_row_key& key, const pt_label& label, Banks banks, unsigned bank);
  void read_rows(unsigned bank);
  Totals read_next_bank();
  Totals read_totals(unsigned bank);

  TallyProgram& program_;
  Ledger& ledger_;
  const Plan& plan_;
  StackReader* stacks_;
  LabelReader labels_;
  std::uint64_t reads_ = 0;
  bool is_reading_ = false;
  std::map<Key, Taken> taken_;
  // Rows that closed during a read(). Their other bank belongs to the next one.
  std::vector<Copy> held_back_;
  // What `totals_` has of each CPU's banks, by CPU and then by event.
  std::vector<pt_banks> totals_taken_;
  std::vector<Tally> totals_;
  std::vector<Tally> increments_;
  std::uint64_t switches_ = 0;
  std::size_t threads_ = 0;
};

}  // namespace perftally
