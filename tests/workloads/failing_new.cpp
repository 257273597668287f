// For LD_PRELOAD: makes `new` fail. The next one outside the main thread fails once the file of
// FAILING_NEW_TRIGGER exists, and deletes it. All large ones fail while that of FAILING_LARGE_NEW
// does.
#include <unistd.h>

#include <cstdlib>
#include <new>

namespace {

constexpr std::size_t kMaxSmallBytes = std::size_t{256} << 10U;

bool should_fail(std::size_t size) {
  static const char* const once = std::getenv("FAILING_NEW_TRIGGER");
  static const char* const large = std::getenv("FAILING_LARGE_NEW");
  if (large != nullptr && size > kMaxSmallBytes && access(large, F_OK) == 0) return true;
  return once != nullptr && gettid() != getpid() && unlink(once) == 0;
}

}  // namespace

// The usual `delete` calls free().
void* operator new(std::size_t size) {  // NOLINT(misc-new-delete-overloads)
  void* memory = should_fail(size) ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
