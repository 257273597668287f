// Implements the public Session, which rejects use after a move or a fork.
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "api/errors.h"
#include "api/state.h"
#include "base/resource_limits.h"
#include "base/scope_exit.h"
#include "base/strings.h"
#include "session/session.h"

namespace perftally::v1 {
namespace detail {
namespace {

// Returns the previous mask. A new thread inherits its parent's mask, so the threads started
// meanwhile never receive the program's signals. A signal would also make the kernel abort the
// verification of a BPF program.
sigset_t block_signals() {
  sigset_t blocked;
  sigfillset(&blocked);
  // If one of these is blocked, the kernel kills the process without calling the program's handler.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
    sigdelset(&blocked, fault);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  return before;
}

// A gauge (a .snapshot event) adds its current value to the running total at each snapshot, so the
// difference of two arbitrary snapshots would be meaningless.
void reject_gauges(const RunInfo& run) {
  for (const EventInfo& event : run.events)
    if (event.is_gauge)
      throw Error(fmt::format("{} is a gauge, and gauges cannot be subtracted", event.name),
                  "use `perftally stat -I`");
}

}  // namespace

// The state behind the public Session: an internal session that runs inside the caller's program,
// and keeps enough rows that any two of its snapshots can be subtracted.
//
// The rows of exited threads are freed whenever the caller holds no snapshot but the latest.
class Running {
 public:
  explicit Running(const Request& request) {
    // Sessions start one at a time, because the threads that load one session's BPF programs would
    // race with another session's attach to this process.
    static std::mutex starting;
    const std::lock_guard lock(starting);
    const sigset_t signal_mask = block_signals();
    const ScopeExit restore_signals([&] { pthread_sigmask(SIG_SETMASK, &signal_mask, nullptr); });
    // libbpf raises RLIMIT_MEMLOCK when it lacks the privileges to probe the kernel, and libbpf 1.1
    // does not export the function that turns this off.
    rlimit memlock{};
    getrlimit(RLIMIT_MEMLOCK, &memlock);
    const ScopeExit restore_memlock([&] {
      if (soft_limit(RLIMIT_MEMLOCK) == RLIM_INFINITY && memlock.rlim_cur != RLIM_INFINITY)
        setrlimit(RLIMIT_MEMLOCK, &memlock);
    });

    session_.emplace(request, Messages{.warn = [this](const std::string& text) { warn(text); }});
    reject_gauges(session_->info());
    session_->start();
    run_ = std::make_shared<const RunInfo>(session_->info());
    // The first snapshot faults in its code and buffers. Take it now, outside the caller's regions.
    snapshot();
  }

  // False in a forked child, which shares the counters but does not have the collector thread.
  bool is_in_owner_process() const { return owner_ == getpid(); }
  const RunInfo& info() const { return *run_; }

  std::shared_ptr<const Moment> snapshot() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    auto moment = std::make_shared<Moment>(Moment{.run = run_, .number = ++taken_});
    try {
      if (!holds_older_snapshots()) session_->forget_idle_rows({});
      moment->totals = session_->snapshot();
    } catch (const std::exception&) {
      // The maps may be partly read, so no later total could be trusted.
      failure_ = std::current_exception();
      throw;
    }
    const std::uint64_t failed = moment->totals.totals.losses.reads;
    moment->may_lag = std::exchange(failed_reads_, failed) != failed;
    moment->token = token_;
    latest_ = moment;
    return moment;
  }

  std::vector<std::string> take_warnings() {
    const std::lock_guard lock(warnings_mutex_);
    if (const std::size_t dropped = std::exchange(dropped_warnings_, 0))
      warnings_.push_back(fmt::format("dropped {} beyond the limit", count_of(dropped, "warning")));
    return std::exchange(warnings_, {});
  }

 private:
  void warn(const std::string& text) {
    constexpr std::size_t kMaxWarnings = 1000;
    const std::lock_guard lock(warnings_mutex_);
    if (warnings_.size() < kMaxWarnings)
      warnings_.push_back(text);
    else
      ++dropped_warnings_;
  }

  // Returns whether the caller holds any snapshot other than the latest. Every snapshot holds a
  // reference to the token.
  bool holds_older_snapshots() const {
    const std::shared_ptr<const Moment> latest = latest_.lock();
    return token_.use_count() > (latest ? 2 : 1);
  }

  pid_t owner_ = getpid();
  // The collector thread also adds warnings.
  std::mutex warnings_mutex_;
  std::vector<std::string> warnings_;
  std::size_t dropped_warnings_ = 0;

  std::optional<perftally::Session> session_;
  std::shared_ptr<const RunInfo> run_;

  // Guards the members below, and keeps snapshots in the order of their numbers.
  std::mutex mutex_;
  std::uint64_t taken_ = 0;
  std::uint64_t failed_reads_ = 0;
  std::exception_ptr failure_;
  std::weak_ptr<const Moment> latest_;
  std::shared_ptr<const void> token_ = std::make_shared<char>();
};

}  // namespace detail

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
