// The one parallel loop of the core: dynamic, interruptible, and safe for exceptions.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <thread>
#include <utility>

#include "dbl/points.hpp"

#ifdef _OPENMP
#include <omp.h>

#include "dbl/thread_pool.hpp"
#endif

namespace dbl {

/// The thread count and the cancellation hook of one call. Results never depend on them.
struct Execution {
  /// Zero means OpenMP's limit at the time of the call.
  std::size_t threads = 0;
  /// It is called on the caller's thread about every 50 ms. Throw from it to cancel the call.
  std::function<void()> poll;

  std::size_t thread_count() const {
#ifdef _OPENMP
    const auto wanted = threads > 0 ? threads : static_cast<std::size_t>(omp_get_max_threads());
    return std::min(wanted, static_cast<std::size_t>(omp_get_thread_limit()));
#else
    return 1;
#endif
  }

  Execution serial() const { return {1, poll}; }
};

namespace detail {

/// The exception that unwinds a thread once another has failed.
struct Stopped : std::exception {};

/// The state that the threads of one parallel loop share: the poll, and the first exception.
class Team {
 public:
  explicit Team(const Execution& execution) : poll_(execution.poll) {}

  void checkpoint() {
    if (stopped_.load(std::memory_order_relaxed)) throw Stopped();
    if (!poll_ || !on_caller_thread()) return;
    // The time is kept across loops, so that many short loops in a row are polled too.
    static thread_local std::chrono::steady_clock::time_point next_poll;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_poll) return;
    next_poll = now + std::chrono::milliseconds(50);
    poll_();
  }

  /// Calls work() on this thread and on at most `threads` - 1 others, and throws the first
  /// exception of any. One call must be able to do all the work, as no other may come.
  template <class Work>
  void run([[maybe_unused]] std::size_t threads, const Work& work) {
    const auto take_part = [&] {
      Team* const outer = std::exchange(current(), this);
      keep_exception(work);
      current() = outer;
    };
#ifdef _OPENMP
    // Only the caller may poll, and the last block of a helper can be long.
    const auto while_waiting = [this] { keep_exception([this] { checkpoint(); }); };
    threads > 1 ? ThreadPool::run(threads, take_part, while_waiting) : take_part();
#else
    take_part();
#endif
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

  const std::function<void()>& poll_;
  std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<bool> stopped_{false};
  std::exception_ptr error_;
};

}  // namespace detail

/// Lets a cancellation through, by throwing. Long work inside a parallel loop calls it now and
/// then.
inline void checkpoint() {
  if (detail::Team* team = detail::Team::current()) team->checkpoint();
}

/// A counter of small steps, which calls checkpoint() once enough have added up.
class Pacer {
 public:
  /// Counts the steps, and returns whether that led to a checkpoint.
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
/// Each thread that gets a block makes its own scratch, once, with make_scratch().
template <class MakeScratch, class Body>
void parallel_blocks(const Execution& execution, std::size_t count, std::size_t grain,
                     const MakeScratch& make_scratch, const Body& body) {
  if (count == 0) return;
  detail::Team team(execution);
  std::atomic<std::size_t> next{0};
  const auto work = [&] {
    std::size_t begin = next.fetch_add(grain);
    if (begin >= count) return;
    for (auto scratch = make_scratch(); begin < count; begin = next.fetch_add(grain)) {
      team.checkpoint();
      body(scratch, begin, std::min(count, begin + grain));
    }
  };
  team.run(std::min(execution.thread_count(), detail::divide_up(count, grain)), work);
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
