// The threads behind the parallel loop. OpenMP says how many there may be, but does not run them.
//
// An OpenMP region ends only when all its threads have passed through it. On busy cores each region
// then waits for the scheduler, and a fit has thousands. Here work is only offered: the caller
// starts at once, and takes back each offer that no helper has accepted when the work runs out.
#pragma once

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace dbl::detail {

/// A function that does not throw.
using Job = std::function<void()>;

/// The place where one thread waits for a change that another makes to an atomic variable.
class Doorbell {
 public:
  /// Call it after the change. It makes a system call only if the other thread is asleep.
  void ring() {
    if (!has_sleeper_) return;
    {
      const std::lock_guard<std::mutex> until_asleep(mutex_);
    }
    rung_.notify_one();
  }

  /// Returns whether is_ready() came true within a short time. Waking a thread takes longer than
  /// a small loop, so this stays awake, but it gives way to any thread that wants the core.
  template <class IsReady>
  static bool watch(const IsReady& is_ready) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
    while (!is_ready()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::yield();
    }
    return true;
  }

  /// Sleeps until is_ready(), for at most `limit`, and returns is_ready().
  template <class IsReady>
  bool sleep(const IsReady& is_ready, std::chrono::milliseconds limit) {
    std::unique_lock<std::mutex> lock(mutex_);
    has_sleeper_ = true;
    const bool result = rung_.wait_for(lock, limit, is_ready);
    has_sleeper_ = false;
    return result;
  }

 private:
  std::atomic<bool> has_sleeper_{false};
  std::mutex mutex_;
  std::condition_variable rung_;
};

/// A timer that makes this thread sleep when the scheduler has been keeping it off its core.
///
/// A helper on a contested core adds nothing: it takes the time of another thread, and holds up its
/// caller whenever it loses the core in the middle of a block. So it stays away for a while.
class Backoff {
 public:
  /// Call it after a sleep, which is not a sign of busy cores.
  void restart() { *this = Backoff(); }

  /// Sleeps if over a quarter of the time since the last check was lost: for four times the loss,
  /// but not so long that a core that comes free stays unused.
  void rest_if_crowded() {
    using std::chrono::milliseconds;
    const std::chrono::nanoseconds awake = std::chrono::steady_clock::now() - start_;
    if (awake < milliseconds(1)) return;
    const std::chrono::nanoseconds lost = awake - (processor_time() - processor_start_);
    if (4 * lost > awake)
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(4 * lost, milliseconds(20)));
    restart();
  }

 private:
  static std::chrono::nanoseconds processor_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::nanoseconds processor_start_ = processor_time();
};

/// Whether this thread may hand out work. A loop inside a parallel loop runs on one thread.
inline thread_local bool may_use_helpers = true;

/// Lets this thread run on all of OpenMP's places. Under OMP_PROC_BIND it would otherwise share
/// the one core to which OpenMP has tied the thread that started it.
inline void spread_over_places() {
#ifdef __linux__
  cpu_set_t allowed{};
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> processors(static_cast<std::size_t>(omp_get_place_num_procs(place)));
    omp_get_place_proc_ids(place, processors.data());
    for (const int processor : processors) CPU_SET(processor, &allowed);
  }
  if (CPU_COUNT(&allowed) > 0) sched_setaffinity(0, sizeof allowed, &allowed);
#endif
}

/// A thread that runs the jobs that one other thread offers it, if it gets to them in time.
class Helper {
 public:
  Helper() : thread_([this] { serve(); }) {}
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

  ~Helper() {
    state_ = State::dismissed;
    offered_.ring();
    thread_.join();
  }

  /// The job must live until withdraw() returns.
  void offer(const Job& job) {
    job_ = &job;
    state_ = State::offered;
    offered_.ring();
  }

  /// Takes the offer back, or waits for the job if it has begun. A long wait calls
  /// while_waiting() every 10 ms.
  void withdraw(const Job& while_waiting) {
    const auto is_idle = [this] { return state_ == State::idle; };
    if (change(State::offered, State::idle) || Doorbell::watch(is_idle)) return;
    while (!finished_.sleep(is_idle, std::chrono::milliseconds(10))) while_waiting();
  }

 private:
  enum class State : std::uint8_t { idle, offered, working, dismissed };

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void serve() {
    may_use_helpers = false;
    spread_over_places();
    const auto is_wanted = [this] { return state_ != State::idle; };
    Backoff backoff;
    while (state_ != State::dismissed) {
      Doorbell::watch(is_wanted);
      backoff.rest_if_crowded();
      if (!is_wanted()) {
        offered_.sleep(is_wanted, std::chrono::hours(1));
        backoff.restart();
      }
      if (!change(State::offered, State::working)) continue;
      (*job_)();
      change(State::working, State::idle);
      finished_.ring();
    }
  }

  std::atomic<State> state_{State::idle};
  const Job* job_ = nullptr;
  Doorbell offered_;
  Doorbell finished_;
  std::thread thread_;  // It comes last, because it starts at once and uses the rest.
};

/// The helpers of one calling thread. They start when first needed and end with that thread.
/// Callers share nothing, so none waits for another, and a fork can leave no lock taken.
class ThreadPool {
 public:
  /// Runs `job` on this thread, and on those of `threads` - 1 helpers that are free to start it
  /// meanwhile. Returns once they have all finished.
  static void run(std::size_t threads, const Job& job, const Job& while_waiting) {
    // A loop inside the application's own OpenMP region counts as nested too.
    if (!may_use_helpers || omp_get_active_level() >= omp_get_max_active_levels()) return job();
    auto& helpers = of_this_thread().helpers_;
    while (helpers.size() + 1 < threads) helpers.push_back(std::make_unique<Helper>());
    may_use_helpers = false;
    for (std::size_t i = 0; i + 1 < threads; ++i) helpers[i]->offer(job);
    job();
    for (std::size_t i = 0; i + 1 < threads; ++i) helpers[i]->withdraw(while_waiting);
    may_use_helpers = true;
  }

 private:
  // Destructors that run after this one may still start loops.
  ~ThreadPool() { may_use_helpers = false; }

  static ThreadPool& of_this_thread() {
    static thread_local ThreadPool pool;
    return pool;
  }

  /// A forked child lacks the helpers' threads, so it can neither use nor join them.
  static void abandon_helpers() {
    if (!may_use_helpers) return;
    for (auto& helper : std::exchange(of_this_thread().helpers_, {})) {
      [[maybe_unused]] const Helper* const leaked = helper.release();
    }
  }

  static inline const int fork_handler = pthread_atfork(nullptr, nullptr, abandon_helpers);

  std::vector<std::unique_ptr<Helper>> helpers_;
};

}  // namespace dbl::detail
