// The one parallel loop of the core: dynamic, interruptible, and safe for exceptions.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <thread>

#include "dbl/points.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace dbl {

/// How one call runs. Results never depend on it.
struct Execution {
  /// Zero means OpenMP's limit at the time of the call.
  std::size_t threads = 0;
  /// Called on the caller's thread about every 50 ms. Throw from it to cancel the call.
  std::function<void()> poll;

  std::size_t thread_count() const {
#ifdef _OPENMP
    return threads > 0 ? threads : static_cast<std::size_t>(omp_get_max_threads());
#else
    return 1;
#endif
  }

  Execution serial() const { return {1, poll}; }
};

namespace detail {

/// Unwinds a thread once another has failed.
struct Stopped : std::exception {};

/// What the threads of one parallel loop share.
class Team {
 public:
  explicit Team(const Execution& execution) : poll_(execution.poll) {}

  void checkpoint() {
    if (stopped_.load(std::memory_order_relaxed)) throw Stopped();
    if (!poll_ || !on_caller_thread()) return;
    // Kept across loops, so that many short loops in a row are polled too.
    static thread_local std::chrono::steady_clock::time_point next_poll;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_poll) return;
    next_poll = now + std::chrono::milliseconds(50);
    poll_();
  }

  /// Runs one thread's share and keeps the first exception of the team.
  template <class Work>
  void join(const Work& work) noexcept {
    Team* const outer = current();
    current() = this;
    ++working_;
    keep_exception(work);
    --working_;
    if (poll_ && on_caller_thread()) keep_exception([this] { poll_until_idle(); });
    current() = outer;
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

  static Team*& current() {
    static thread_local Team* team = nullptr;
    return team;
  }

 private:
  bool on_caller_thread() const { return std::this_thread::get_id() == caller_; }

  template <class Work>
  void keep_exception(const Work& work) noexcept {
    try {
      work();
    } catch (...) {
      if (!stopped_.exchange(true)) error_ = std::current_exception();
    }
  }

  // Only the caller may poll, and the last task of another thread can be long.
  void poll_until_idle() {
    while (working_ > 0) {
      checkpoint();
      std::this_thread::yield();
    }
  }

  const std::function<void()>& poll_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<int> working_{0};
  std::atomic<bool> stopped_{false};
  std::exception_ptr error_;
};

}  // namespace detail

/// Lets a cancellation through, by throwing. Long work inside a parallel loop calls it now and
/// then.
inline void checkpoint() {
  if (detail::Team* team = detail::Team::current()) team->checkpoint();
}

/// Calls checkpoint() once enough small steps have added up.
class Pacer {
 public:
  /// Returns whether it called it.
  bool advance(std::size_t steps) {
    steps_ += steps;
    if (steps_ < 65536) return false;
    steps_ = 0;
    checkpoint();
    return true;
  }

 private:
  std::size_t steps_ = 0;
};

/// Calls body(scratch, begin, end) for blocks of `grain` items that cover [0, count).
/// Each thread makes its own scratch, once, with make_scratch().
template <class MakeScratch, class Body>
void parallel_blocks(const Execution& execution, std::size_t count, std::size_t grain,
                     const MakeScratch& make_scratch, const Body& body) {
  if (count == 0) return;
  detail::Team team(execution);
  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    auto scratch = make_scratch();
    for (std::size_t begin = next.fetch_add(grain); begin < count; begin = next.fetch_add(grain)) {
      team.checkpoint();
      body(scratch, begin, std::min(count, begin + grain));
    }
  };
  const std::size_t threads = std::min(execution.thread_count(), detail::divide_up(count, grain));
  if (threads == 1) {
    team.join(work);
  } else {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#endif
    team.join(work);
  }
  team.rethrow();
}

/// Calls body(i) for each i in [0, count), handing out `grain` items at a time.
template <class Body>
void parallel_for(const Execution& execution, std::size_t count, std::size_t grain,
                  const Body& body) {
  parallel_blocks(
      execution, count, grain, [] { return 0; },
      [&](int /*scratch*/, std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) body(i);
      });
}

}  // namespace dbl
