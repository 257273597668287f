#include "api/running.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/strings.h"

namespace perftally::v1::detail {
namespace {

// A thread is born with its parent's mask, so those started meanwhile never take the program's
// signals. A signal would also make the kernel give up verifying a BPF program.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t held;
    sigfillset(&held);
    // The kernel would end the process for these, without calling the program's handler.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
      sigdelset(&held, fault);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
};

// Without the right to probe the kernel, libbpf lifts RLIMIT_MEMLOCK if it can. Its version 1.1
// does not export the function that turns this off.
class KeptLockLimit {
 public:
  KeptLockLimit() { getrlimit(RLIMIT_MEMLOCK, &before_); }
  KeptLockLimit(const KeptLockLimit&) = delete;
  KeptLockLimit& operator=(const KeptLockLimit&) = delete;
  ~KeptLockLimit() {
    rlimit now{};
    getrlimit(RLIMIT_MEMLOCK, &now);
    if (now.rlim_cur == RLIM_INFINITY && before_.rlim_cur != RLIM_INFINITY)
      setrlimit(RLIMIT_MEMLOCK, &before_);
  }

 private:
  rlimit before_{};
};

// Such an event adds its level to the running total at each snapshot.
void refuse_levels(const RunInfo& run) {
  for (const EventInfo& event : run.events)
    if (event.is_level)
      throw Error(fmt::format("{} is a level, and levels cannot be subtracted", event.name),
                  "use `perftally stat -I`");
}

}  // namespace

Running::Running(const Request& request) : owner_(getpid()) {
  // The threads that load one session would spoil another's attach to this process.
  static std::mutex starting;
  const std::lock_guard lock(starting);
  const HeldSignals held;
  const KeptLockLimit kept;

  session_.emplace(request, Messages{.warn = [this](const std::string& text) { warn(text); }});
  refuse_levels(session_->info());
  session_->start();
  run_ = std::make_shared<const RunInfo>(session_->info());
  // The first takes page faults for its code and its buffers, which a caller's region would count.
  snapshot();
}

bool Running::is_ours() const {
  return owner_ == getpid();
}

void Running::warn(const std::string& text) {
  constexpr std::size_t kMostWarnings = 1000;
  const std::lock_guard lock(warnings_mutex_);
  if (warnings_.size() < kMostWarnings)
    warnings_.push_back(text);
  else
    ++dropped_warnings_;
}

std::vector<std::string> Running::take_warnings() {
  const std::lock_guard lock(warnings_mutex_);
  if (const std::size_t dropped = std::exchange(dropped_warnings_, 0))
    warnings_.push_back(fmt::format("there was no room for {}", count_of(dropped, "warning")));
  return std::exchange(warnings_, {});
}

// Whether the caller holds a snapshot other than the latest. Each holds the token.
bool Running::older_ones_live() const {
  const std::shared_ptr<const Moment> latest = latest_.lock();
  return token_.use_count() > (latest ? 2 : 1);
}

std::shared_ptr<const Moment> Running::snapshot() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  auto moment = std::make_shared<Moment>(Moment{.run = run_, .number = ++taken_});
  try {
    if (!older_ones_live()) session_->forget_idle_rows();
    moment->totals = session_->snapshot();
  } catch (const std::exception&) {
    // The maps may be half read, so no later total could be trusted.
    failure_ = std::current_exception();
    throw;
  }
  const std::uint64_t failed = moment->totals.totals.losses.reads;
  moment->may_lag = std::exchange(failed_reads_, failed) != failed;
  moment->token = token_;
  latest_ = moment;
  return moment;
}

}  // namespace perftally::v1::detail
