#include "events/catalog/pfm.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <perfmon/pfmlib_perf_event.h>

#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/strings.h"

namespace perftally {
namespace {

// Sets an environment variable and restores it, so that a launched command does not inherit it.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(before_ ? before_->c_str() : nullptr); }

 private:
  void set(const char* value) const {
    value != nullptr ? setenv(name_, value, 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> before_;
};

struct Library {
  decltype(&pfm_initialize) initialize = nullptr;
  decltype(&pfm_strerror) strerror = nullptr;
  decltype(&pfm_get_pmu_info) pmu_info = nullptr;
  decltype(&pfm_find_event) find_event = nullptr;
  decltype(&pfm_get_event_next) next_event = nullptr;
  decltype(&pfm_get_event_info) event_info = nullptr;
  decltype(&pfm_get_event_attr_info) attribute_info = nullptr;
  decltype(&pfm_get_os_event_encoding) encode = nullptr;
  std::vector<PfmTable> tables;
};

bool load_functions(Library& pfm) {
  void* const handle = dlopen("libpfm.so.4", RTLD_NOW | RTLD_LOCAL);
  const auto load = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    return function != nullptr;
  };
  return handle != nullptr && load(pfm.initialize, "pfm_initialize") &&
         load(pfm.strerror, "pfm_strerror") && load(pfm.pmu_info, "pfm_get_pmu_info") &&
         load(pfm.find_event, "pfm_find_event") && load(pfm.next_event, "pfm_get_event_next") &&
         load(pfm.event_info, "pfm_get_event_info") &&
         load(pfm.attribute_info, "pfm_get_event_attr_info") &&
         load(pfm.encode, "pfm_get_os_event_encoding");
}

Library load_library() {
  Library pfm;
  const ScopedVariable every_table("LIBPFM_ENCODE_INACTIVE", "1");
  // Forcing one table would hide those after it.
  const ScopedVariable none_forced("LIBPFM_FORCE_PMU", nullptr);
  // libpfm4's "perf" table only repeats perf's names, and reads every tracepoint to do so.
  const ScopedVariable without_perf("LIBPFM_DISABLED_PMUS", "perf");
  if (!load_functions(pfm) || pfm.initialize() != PFM_SUCCESS) return pfm;

  for (int id = 0; id < PFM_PMU_MAX; ++id) {
    pfm_pmu_info_t info{};
    if (pfm.pmu_info(static_cast<pfm_pmu_t>(id), &info) == PFM_SUCCESS)
      pfm.tables.push_back({.name = info.name,
                            .is_core = info.type == PFM_PMU_TYPE_CORE,
                            .is_detected = info.is_present != 0,
                            .is_generic = info.is_dfl != 0,
                            .first_event = info.first_event});
  }
  return pfm;
}

const Library& library() {
  static const Library pfm = load_library();
  return pfm;
}

// Some descriptions are only "TBD".
std::string text_of(const char* text) {
  const std::string_view words = trim(text != nullptr ? text : "");
  return std::string(words == "TBD" ? "" : words);
}

std::optional<PfmEvent> event_at(const PfmTable& table, int index) {
  pfm_event_info_t info{};
  if (library().event_info(index, PFM_OS_NONE, &info) != PFM_SUCCESS) return std::nullopt;
  PfmEvent event{text_of(info.name), text_of(info.desc)};
  // A plain synonym has the masks of the event that it stands for.
  if (info.equiv != nullptr && std::strchr(info.equiv, ':') == nullptr)
    if (const auto other = pfm_event(table, info.equiv)) event.masks = other->masks;
  for (int at = 0; at < info.nattrs; ++at) {
    pfm_event_attr_info_t attribute{};
    if (library().attribute_info(index, at, PFM_OS_NONE, &attribute) == PFM_SUCCESS &&
        attribute.type == PFM_ATTR_UMASK)
      event.masks.push_back({text_of(attribute.name), text_of(attribute.desc)});
  }
  return event;
}

// `arguments` is libpfm4's struct for perf or for raw encoding. Returns PfmCode::names.
template <class Arguments>
std::vector<std::string> encode_with(const std::string& text, pfm_os_t os, Arguments& arguments) {
  char* full_name = nullptr;
  arguments.fstr = &full_name;
  arguments.size = sizeof arguments;
  const int status = library().encode(text.c_str(), PFM_PLM0 | PFM_PLM3 | PFM_PLMH, os, &arguments);
  arguments.fstr = nullptr;
  if (status != PFM_SUCCESS) throw Error(library().strerror(status));

  // "table::EVENT:MASK:attribute=0"
  const std::unique_ptr<char, decltype(&std::free)> owner(full_name, &std::free);
  const std::vector<std::string_view> pieces = split(full_name, ":");
  std::vector<std::string> names;
  for (const std::string_view piece : std::span(pieces).subspan(2))
    if (piece.find('=') == std::string_view::npos)
      names.push_back(fmt::format("{}.{}", pieces[1], piece));
  if (names.empty()) names.emplace_back(pieces[1]);
  return names;
}

PfmCode encode_for_core(const std::string& text) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  pfm_perf_encode_arg_t arguments{.attr = &attr};
  PfmCode code{.names = encode_with(text, PFM_OS_PERF_EVENT_EXT, arguments)};
  code.words = {attr.config, attr.config1, attr.config2};
  if (arguments.cpu >= 0) throw Error("use -C instead of cpu=");
  if (attr.exclude_user && attr.exclude_kernel)
    throw Error("it excludes both user and kernel mode");

  Modifiers& modifiers = code.modifiers;
  modifiers.user = attr.exclude_kernel;
  modifiers.kernel = attr.exclude_user;
  modifiers.guest = attr.exclude_host;
  // libpfm4 excludes guests by default, so only the text shows whether the user asked for that.
  modifiers.host = attr.exclude_guest && lower(text).find(":mh") != std::string::npos;
  modifiers.pinned = attr.pinned;
  modifiers.exclusive = attr.exclusive;
  modifiers.precise = attr.precise_ip;
  if (attr.sample_period != 0)
    code.rate = {attr.freq ? SampleRate::Kind::kFrequency : SampleRate::Kind::kPeriod,
                 attr.sample_period};
  return code;
}

}  // namespace

const std::vector<PfmTable>& pfm_tables() {
  return library().tables;
}

std::optional<PfmEvent> pfm_event(const PfmTable& table, const std::string& name) {
  const int index = library().find_event(fmt::format("{}::{}", table.name, name).c_str());
  return index < 0 ? std::nullopt : event_at(table, index);
}

std::vector<PfmEvent> pfm_events(const PfmTable& table) {
  std::vector<PfmEvent> events;
  for (int index = table.first_event; index >= 0; index = library().next_event(index))
    if (auto event = event_at(table, index)) events.push_back(std::move(*event));
  return events;
}

PfmCode pfm_encode(const PfmTable& table, const std::string& text) {
  const std::string whole = fmt::format("{}::{}", table.name, text);
  if (table.is_core) return encode_for_core(whole);

  // Use the raw encoding, because the perf encoding would look the PMU up in this host's /sys.
  PfmCode code;
  pfm_pmu_encode_arg_t arguments{.codes = code.words.data(),
                                 .count = static_cast<int>(code.words.size())};
  code.names = encode_with(whole, PFM_OS_NONE, arguments);
  return code;
}

}  // namespace perftally
