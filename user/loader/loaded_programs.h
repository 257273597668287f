// The loaded programs of a BPF object. The verifier takes several at once, on as many CPUs.
#pragma once

#include <map>
#include <span>
#include <string>

#include "base/fd.h"
#include "base/messages.h"

struct bpf_object;
struct bpf_program;

namespace perftally {

class Relocator;

class LoadedPrograms {
 public:
  struct Source {
    // Opened from `image`, and loaded with its maps alone.
    bpf_object* object;
    std::span<const char> image;
    const Relocator& relocator;
  };

  // Loads those of the object's programs. They are dealt out in turn to up to
  // `threads` threads, each of which needs a descriptor for every map meanwhile. Throws Unavailable
  // if the kernel refuses.
  LoadedPrograms(const Source& source, std::span<const bpf_program* const> wanted,
                 std::size_t threads, const Messages& messages);

  // -1 if it was not wanted.
  int fd(const bpf_program* program) const;

 private:
  std::map<std::string, Fd, std::less<>> by_name_;
};

}  // namespace perftally
