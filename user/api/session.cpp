// Implements the public Session, which rejects use after a move or a fork.
#include "api/errors.h"
#include "api/request.h"
#include "api/running.h"

namespace perftally::v1 {
namespace {

using RunningPointer = std::unique_ptr<detail::Running>;

detail::Running& usable(const RunningPointer& running) {
  if (!running) throw Error("this session was moved from", "use the one that it was moved to");
  if (!running->is_in_owner_process())
    throw Error("this session belongs to the process that forked this one",
                "start another session here");
  return *running;
}

// A forked child leaks the session. Closing it would stop the parent's collector thread, and then
// join a thread that the child does not have.
void dispose(RunningPointer running) {
  if (running && !running->is_in_owner_process()) std::ignore = running.release();
}

}  // namespace

const char* version() noexcept {
  return PERFTALLY_VERSION;
}

Session::Session(const Options& options)
    : state_(detail::with_public_errors([&] {
        return std::make_unique<detail::Running>(request_for(detail::Access::state(options)));
      })) {}

Session::Session(Session&& other) noexcept = default;

Session& Session::operator=(Session&& other) noexcept {
  if (this != &other) dispose(std::exchange(state_, std::move(other.state_)));
  return *this;
}

Session::~Session() {
  dispose(std::move(state_));
}

Snapshot Session::snapshot() {
  return detail::Access::make<Snapshot>(
      detail::with_public_errors([&] { return usable(state_).snapshot(); }));
}

std::string Session::engine() const {
  return usable(state_).info().engine;
}

std::vector<std::string> Session::take_warnings() {
  return usable(state_).take_warnings();
}

}  // namespace perftally::v1
