#include "engine/map_reader.h"

#include <unordered_map>

namespace perftally {
namespace {

Tally to_tally(const pt_tally& tally) {
  return {tally.count, tally.enabled_ns, tally.running_ns, tally.samples};
}

Thread to_thread(const pt_label& label) {
  return {.serial = ThreadSerial{label.serial},
          .process_birth = label.process_birth_ns,
          .pid = Pid{label.pid},
          .tid = Tid{label.tid},
          .comm = Comm({label.comm.text, PT_COMM_SIZE}),
          .process_comm = Comm({label.process_comm.text, PT_COMM_SIZE})};
}

struct ClosedRow {
  explicit ClosedRow(std::span<const std::byte> record)
      : head(*reinterpret_cast<const pt_closed_row*>(record.data())),
        banks(reinterpret_cast<const pt_banks*>(&head + 1),
              (record.size() - sizeof head) / sizeof(pt_banks)) {}

  const pt_closed_row& head;
  std::span<const pt_banks> banks;
};

}  // namespace

MapReader::MapReader(TallyProgram& program, Ledger& ledger, CpuList cpus, std::size_t events)
    : program_(program),
      ledger_(ledger),
      cpus_(std::move(cpus)),
      totals_(events),
      increments_(events) {}

void MapReader::take_closed(const pt_row_key& key, const pt_label& label, Banks banks) {
  const auto taken = taken_.extract({key.serial, key.name_index, key.cpu});
  for (std::size_t event = 0; event < banks.size(); ++event) {
    increments_[event] = {};
    for (unsigned bank = 0; bank < PT_BANKS; ++bank) {
      increments_[event] += to_tally(banks[event].bank[bank]);
      if (taken) increments_[event] -= to_tally(taken.mapped().banks[event].bank[bank]);
    }
  }
  ledger_.add(to_thread(label), Cpu{key.cpu}, increments_);
}

void MapReader::take_resting(const pt_row_key& key, const pt_label& label, Banks banks,
                             unsigned bank) {
  Taken& taken = taken_[{key.serial, key.name_index, key.cpu}];
  taken.banks.resize(banks.size());
  taken.last_read = reads_;
  for (std::size_t event = 0; event < banks.size(); ++event) {
    pt_tally& had = taken.banks[event].bank[bank];
    increments_[event] = to_tally(banks[event].bank[bank]) - to_tally(had);
    had = banks[event].bank[bank];
  }
  ledger_.add(to_thread(label), Cpu{key.cpu}, increments_);
}

void MapReader::collect() {
  for (const Copy& row : std::exchange(held_back_, {})) take_closed(row.key, row.label, row.banks);
  program_.closed_rows().drain([&](std::span<const std::byte> record) {
    const ClosedRow row(record);
    take_closed(row.head.key, row.head.label, row.banks);
  });
}

void MapReader::read_rows(unsigned bank) {
  std::unordered_map<std::uint64_t, pt_label> labels{{0, {}}};
  program_.for_each_thread([&](const pt_label& label) {
    if (label.serial != 0) labels[label.serial] = label;
  });

  // A row without its label has closed since, or was opened after the bank came to rest.
  program_.for_each_row([&](const pt_row_key& key, Banks banks) {
    const auto label = labels.find(key.serial);
    if (label != labels.end() && label->second.name_index == key.name_index)
      take_resting(key, label->second, banks, bank);
  });
  program_.closed_rows().drain([&](std::span<const std::byte> record) {
    const ClosedRow row(record);
    take_resting(row.head.key, row.head.label, row.banks, bank);
    held_back_.push_back({row.head.key, row.head.label, {row.banks.begin(), row.banks.end()}});
  });

  // What is in neither place closed while the ring was full.
  std::erase_if(taken_, [&](const auto& entry) { return entry.second.last_read != reads_; });
}

Totals MapReader::read_totals(unsigned bank) {
  Totals result;
  switches_ = 0;
  for (auto& banks : totals_) banks[bank] = {};
  program_.for_each_cpu([&](const pt_cpu& cpu) {
    for (std::size_t event = 0; event < totals_.size(); ++event)
      totals_[event][bank] += to_tally(cpu.totals[event].bank[bank]);
    result.losses += {.threads = cpu.losses.threads,
                      .records = cpu.losses.records,
                      .reads = cpu.losses.reads,
                      .throttles = cpu.losses.throttles};
    switches_ += cpu.switches;
  });
  result.losses.reads += program_.skipped_hooks();
  for (const auto& banks : totals_) result.events.emplace_back(banks[0]) += banks[1];
  return result;
}

Totals MapReader::read() {
  collect();
  const auto resting = static_cast<unsigned>(reads_++ % PT_BANKS);
  for (const Cpu cpu : cpus_) program_.ask(cpu, resting == 0 ? PT_USE_BANK_1 : PT_USE_BANK_0);
  read_rows(resting);
  return read_totals(resting);
}

}  // namespace perftally
