#include "loader/libbpf_log.h"

#include <bpf/libbpf.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace perftally {
namespace {

thread_local std::string log_text;

int keep_warning(libbpf_print_level level, const char* format, va_list arguments) {
  char* text = nullptr;
  if (level != LIBBPF_WARN || vasprintf(&text, format, arguments) < 0) return 0;
  log_text += text;
  std::free(text);
  return 0;
}

}  // namespace

std::string take_libbpf_log() {
  static std::once_flag once;
  std::call_once(once, [] { libbpf_set_print(keep_warning); });
  return std::exchange(log_text, {});
}

}  // namespace perftally
