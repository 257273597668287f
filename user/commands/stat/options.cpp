#include "commands/stat/options.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/strings.h"
#include "cli/output/destination.h"
#include "events/parse/syntax.h"
#include "events/requested_events.h"

namespace perftally {
namespace {

constexpr const char* kStatExamples =
    "  perftally stat -- make -j8\n"
    "  perftally stat --per-thread -e task-clock,page-faults -- ./job\n"
    "  perftally stat -r 10 -x, -o counts.csv -- ./job\n"
    "  perftally stat -a --per-die -I 1s -M memory_bandwidth\n"
    "  perftally stat -M 'faults_per_ms=page-faults/task-clock' --per-thread -- ./job\n"
    "  perftally stat --assert 'page-faults < 5000' -- ./job\n"
    "  perftally stat -p 410 --timeout 2s --format json";

constexpr std::uint64_t kMaxRepeats = 1'000'000;

// What each -d adds.
constexpr std::array<std::string_view, 3> kDetailEvents{
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses"};

class StatParser {
 public:
  StatParser()
      : parser_("stat", "Count events, as totals or exactly for each thread or die.",
                kStatExamples) {
    parser_.allow_abbreviations();
    add_shared_options(parser_, options_.measure, options_.flags);
    add_event_options();
    add_run_options();
    add_format_options();
    add_metric_options();
    reject_unsupported_options();
  }

  std::optional<StatOptions> parse(std::span<const std::string> arguments) && {
    auto command = parser_.parse(arguments);
    if (!command) return std::nullopt;
    options_.measure.command = std::move(*command);
    apply_shared_flags(options_.flags, options_.measure);
    validate_runs();
    choose_layout();
    choose_events();
    return std::move(options_);
  }

 private:
  Request& request() { return options_.measure.request; }

  void add_event_options() {
    parser_.option("--filter", "FILTER", "An ftrace filter for the tracepoints of the preceding -e",
                   [this](const std::string& text) { add_filter(text); });
    parser_.apply_in_order();
    parser_.flag("-d,--detailed", "Add cache events; repeat up to three times for more",
                 [this] { ++detail_; });
    parser_.apply_in_order();
    parser_.flag("-n,--null", "Do not count the default events", [this] { null_ = true; });
    const auto restrict_modes = [this](Request::Modes modes) {
      if (std::exchange(request().modes, modes) != Request::Modes::kAsTyped)
        throw Error("--all-user and --all-kernel exclude each other", "give one of them");
    };
    parser_.flag("--all-user", "Count user mode only",
                 [=] { restrict_modes(Request::Modes::kAllUser); });
    parser_.flag("--all-kernel", "Count kernel mode only",
                 [=] { restrict_modes(Request::Modes::kAllKernel); });
    for (const bool scales : {false, true}) {
      parser_.flag(
          scales ? "--scale" : "--no-scale",
          scales ? "Scale multiplexed counts (default)" : "Do not scale multiplexed counts",
          [this, scales] { options_.scales = scales; });
      parser_.apply_in_order();
    }
    parser_.flag("--hybrid-merge", "Add up the core types of a hybrid CPU (default)", [] {});
  }

  void add_filter(const std::string& text) {
    if (request().events.empty() || trim(text).empty())
      throw Error("--filter needs a tracepoint before it, and a condition",
                  "for example, -e syscalls:sys_enter_write --filter 'fd == 1'");
    std::string& filter = request().filters[request().events.size() - 1];
    filter = filter.empty() ? std::string(trim(text)) : fmt::format("({}) && ({})", filter, text);
  }

  void add_run_options() {
    parser_.section("Runs");
    parser_.option("-r,--repeat", "N", "Run N times, and print means; 0 repeats forever",
                   [this](const std::string& text) {
                     options_.runs = parse_number("-r", text, 0, kMaxRepeats);
                   });
    parser_.flag("--table", "With -r, list the time of each run",
                 [this] { layout_.lists_runs = true; });
    parser_.option(
        "-D,--delay", "TIME",
        "Start counting after a time such as 2s (default unit: ms); -1 waits for --control",
        [this](const std::string& text) {
          const bool waits = trim(text) == "-1";
          options_.measure.schedule.delay_ns = waits ? std::nullopt : parse_delay(text);
          options_.starts_disabled = waits || options_.measure.schedule.delay_ns;
        });
    parser_.option("--control", "fifo:CTL[,ACK]",
                   "Read enable and disable commands from this pipe, or from fd:CTL[,ACK]",
                   [this](const std::string& text) { options_.control = text; });
    parser_.allow_once("have every script write to one pipe");
    parser_.option("--pre", "COMMAND", "A shell command to run before each run; it is not counted",
                   [this](const std::string& text) { options_.pre_commands.push_back(text); });
    parser_.option("--post", "COMMAND", "A shell command to run after each successful run",
                   [this](const std::string& text) { options_.post_commands.push_back(text); });
    parser_.flag("-S,--sync", "Call sync() before each run", [this] { options_.syncs = true; });
  }

  void add_format_options() {
    parser_.section("perf's formats");
    parser_.option("-x,--field-separator", "SEP", "Print CSV-style lines with this separator",
                   [this](const std::string& text) { separator_ = text == "\\t" ? "\t" : text; });
    parser_.flag("-j,--json-output", "A JSON object on each line", [this] { json_ = true; });
    for (const bool groups : {true, false}) {
      parser_.flag(groups ? "-B,--big-num" : "--no-big-num",
                   groups ? "Group digits as the locale does (default)" : "Do not group digits",
                   [this, groups] { groups_digits_ = groups; });
      parser_.apply_in_order();
    }
    parser_.flag("--summary", "With -I, also print the totals of the whole run",
                 [this] { options_.summary = true; });
    parser_.flag("--no-csv-summary", "With -x, omit the word 'summary' from those totals",
                 [this] { layout_.marks_summary = false; });
    parser_.flag("--interval-clear", "Clear the terminal before each interval",
                 [this] { layout_.clears_screen = true; });
    parser_.section("Output");
    parser_.flag("--append", "Append to the file of -o", [this] { options_.appends = true; });
    parser_.option("--log-fd", "FD", "Write results to this file descriptor",
                   [this](const std::string& text) {
                     log_fd_ = static_cast<int>(parse_number("--log-fd", text, 0, INT_MAX));
                   });
    parser_.allow_once("for several, use -o /dev/fd/N");
    parser_.flag("--quiet", "Print only errors and failed assertions; -o still gets the results",
                 [this] { options_.quiet = true; });
  }

  void add_metric_options() {
    parser_.section("Metrics");
    parser_.option("-M,--metrics", "METRICS", "Names such as ipc, or your own as NAME=FORMULA",
                   [this](const std::string& text) { metrics_.push_back(text); });
    parser_.flag("--metric-only", "Print metrics, and no counts",
                 [this] { layout_.metrics_only = true; });
    parser_.option("--assert", "CONDITION", "Exit 1 unless it holds, as in 'page-faults < 5000'",
                   [this](const std::string& text) { assertions_.push_back(text); });
  }

  void reject_unsupported_options() {
    parser_.reject(
        "-g,--group",
        "group events with braces, as in -e '{cycles,instructions}'; for stacks, use `record -g`");
    parser_.reject("--per-cluster,--per-cache,--percore-show-thread",
                   "rows can be by CPU (-A), core, die, socket or node");
    parser_.reject("-T,--transaction,--topdown,--td-level,--smi-cost,--iostat,--record-tpebs",
                   "name the events with -e, and define the metrics with -M NAME=FORMULA");
    parser_.reject("--metric-no-group,--metric-no-merge,--metric-no-threshold",
                   "leave it out; a metric's events are grouped only where -e groups them");
    parser_.reject("-b,--bpf-prog", "`bpftool prog profile` counts a BPF program");
    parser_.reject("--bpf-counters,--bpf-attr-map", "--engine percpu counts through BPF");
    parser_.reject("--cputype", "name the PMU, as in cpu_atom/cycles/");
    parser_.reject("--pfm-events", "-e takes libpfm's names");
  }

  void validate_runs() const {
    const MeasureOptions& measure = options_.measure;
    const Keys& keys = measure.request.keys;
    if (layout_.lists_runs && options_.runs < 2) throw Error("--table needs runs", "add -r N");
    if (options_.runs > 1 && measure.request.target.is_command() && keys.show_pid())
      throw Error("each run has threads and processes of its own, so they have no mean",
                  "use --by comm with -r");
    if (options_.runs != 1 && measure.command.empty() && !measure.schedule.timeout_ns &&
        !measure.schedule.interval_count)
      throw Error("-r needs runs that end",
                  "add a command, or --timeout 5s; a bare number is milliseconds");
    if (options_.starts_disabled && !measure.schedule.delay_ns && !options_.control)
      throw Error("with -D -1 nothing would enable the events", "add --control fifo:FILE");
  }

  std::size_t count_named_events() {
    std::size_t count = 0;
    for (const std::string& list : request().events)
      for (const GroupSyntax& group : parse_events(list)) count += group.events.size();
    return count;
  }

  // -x and -j select perf's CSV and JSON, so they also apply to files named .csv and .json.
  void choose_formats() {
    View& view = options_.measure.view;
    FormatChoices choices = view.choices(false, json_ || options_.measure.schedule.interval_ns);
    if (separator_ || json_) {
      options_.layout_format = json_ ? Format::kJson : Format::kCsv;
      choices.chosen = static_cast<std::size_t>(options_.layout_format);
      if (separator_ == "\t") choices.extra_extensions["tsv"] = *choices.chosen;
    }
    view.choose_formats(choices);
  }

  void choose_layout() {
    MeasureOptions& measure = options_.measure;
    View& view = measure.view;
    if (int{view.format.has_value()} + int{separator_.has_value()} + int{json_} > 1)
      throw Error("the options name more than one format", "use one of -x, -j and --format");
    if (separator_ && (separator_->empty() || groups_digits_ == true))
      throw Error(separator_->empty() ? "-x needs a separator" : "-B would split the fields of -x",
                  "for example, use -x, alone");
    if (log_fd_ > 0 && !view.paths.empty())
      throw Error("-o and --log-fd exclude each other", "give one of them");
    if (log_fd_ > 0) require_inherited(log_fd_, "--log-fd");
    measure.default_fd = log_fd_ > 0 ? log_fd_ : STDERR_FILENO;
    choose_formats();

    // perf's layout allows at most one of these keys, and always shows every row.
    const std::array<Keys, 7> perf_keys{{{},
                                         {.thread = true},
                                         {.cpu = true},
                                         {.core = true},
                                         {.die = true},
                                         {.socket = true},
                                         {.node = true}}};
    CgroupSelection& cgroups = request().target.cgroups;
    Keys keys = request().keys;
    keys.cgroup &= !cgroups.merges_descendants;
    const bool suits_perf_layout =
        !view.top_rows && std::find(perf_keys.begin(), perf_keys.end(), keys) != perf_keys.end();
    const std::set<Format> formats = view.formats();
    if (!separator_ && !json_ &&
        (view.format || !suits_perf_layout || !formats.contains(Format::kTable))) {
      if (layout_.lists_runs || layout_.clears_screen)
        throw Error("--table and --interval-clear go with perf's layout",
                    "leave out --format, --top and --all-rows, use one of perf's keys, and give -o "
                    "a name in .txt");
      return;
    }
    if (view.top_rows.value_or(std::nullopt))
      throw Error("--top cuts only a table", "leave out -x and -j");
    using Style = PerfLayout::Style;
    layout_.style = json_ ? Style::kJson : (separator_ ? Style::kSeparated : Style::kHuman);
    layout_.separator = separator_.value_or("");
    layout_.groups_digits = groups_digits_.value_or(true);
    layout_.with_noise = options_.runs > 1;
    // perf names the cgroup on each line.
    if (cgroups.any() && !request().keys.cgroup) {
      cgroups.merges_descendants = request().keys.cgroup = true;
      layout_.pairs_cgroups = cgroups.paths.size() == count_named_events();
    }
    if (cgroups.merges_descendants && formats.size() > 1)
      throw Error(
          "perf's layout adds up each cgroup with those below it, and the other outputs do not",
          "use --format in place of -x, -j or the default layout, or count in two runs");
    options_.layout = layout_;
    if (view.no_aggr) request().merge = false;
  }

  void choose_events() {
    Request& wanted = request();
    const auto check = [&](const std::string& name) {
      Request trial = wanted;
      trial.inputs = {name};
      requested_events(trial);
    };
    // Check -e alone first, so that an error in it is not blamed on a formula.
    if (!metrics_.empty() || !assertions_.empty()) requested_events(wanted);
    for (const std::string& text : metrics_) options_.metrics.add_metrics(text, check);
    wanted.wants_defaults = !null_ && options_.metrics.events().empty();
    for (const std::string& text : assertions_) options_.metrics.add_assertion(text, check);
    wanted.inputs = options_.metrics.events();
    if (layout_.metrics_only || options_.metrics.shows_any())
      options_.metrics_shown =
          layout_.metrics_only ? MetricsShown::kOnly : MetricsShown::kWithCounts;

    if (options_.layout && wanted.events.empty() && std::exchange(wanted.wants_defaults, false))
      wanted.optional_events = {perf_stat_defaults(wanted)};
    for (std::size_t level = 0; !null_ && level < std::min(detail_, kDetailEvents.size()); ++level)
      wanted.optional_events.emplace_back(kDetailEvents[level]);
  }

  Parser parser_;
  StatOptions options_;
  PerfLayout layout_;
  std::optional<std::string> separator_;
  bool json_ = false;
  std::optional<bool> groups_digits_;
  int log_fd_ = 0;
  std::size_t detail_ = 0;
  bool null_ = false;
  std::vector<std::string> metrics_;
  std::vector<std::string> assertions_;
};

}  // namespace

std::optional<StatOptions> parse_stat(std::span<const std::string> arguments) {
  return StatParser().parse(arguments);
}

}  // namespace perftally
