// For LD_PRELOAD. Once the file of FAILING_NEW_TRIGGER exists, the next `new` of a thread other
// than the main one deletes it and fails.
#include <unistd.h>

#include <cstdlib>
#include <new>

// The usual `delete` calls free().
void* operator new(std::size_t size) {  // NOLINT(misc-new-delete-overloads)
  static const char* const trigger = std::getenv("FAILING_NEW_TRIGGER");
  const bool fails = trigger != nullptr && gettid() != getpid() && unlink(trigger) == 0;
  void* memory = fails ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
