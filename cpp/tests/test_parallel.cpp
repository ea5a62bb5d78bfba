#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

#include "dbl/parallel.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

TEST_CASE("a parallel loop visits each item once") {
  for (const std::size_t threads : {0, 1, 5}) {
    std::vector<int> visits(1001);
    parallel_for({threads, {}}, visits.size(), 7, [&](std::size_t i) { ++visits[i]; });
    CHECK(visits == std::vector<int>(visits.size(), 1));
  }
}

TEST_CASE("an exception leaves the loop, not the program") {
  const auto fail = [](std::size_t i) {
    if (i % 100 == 99) throw std::range_error("failed");
  };
  CHECK_THROWS_AS(parallel_for({4, {}}, 1000, 1, fail), std::range_error);
}

TEST_CASE("polling cancels endless work on every thread") {
  const Execution execution{3, [] { throw std::range_error("cancelled"); }};
  const auto endless = [](std::size_t /*i*/) {
    for (;;) checkpoint();
  };
  CHECK_THROWS_AS(parallel_for(execution, 2, 1, endless), std::range_error);
}

TEST_CASE("several threads run many small loops, with loops inside them") {
  std::vector<std::vector<int>> visits(3, std::vector<int>(12));
  std::vector<std::thread> callers;
  callers.reserve(visits.size());
  for (std::vector<int>& counts : visits) {
    callers.emplace_back([&counts] {
      for (std::size_t round = 0; round < 2000; ++round) {
        parallel_for({1 + round % 4, {}}, 4, 1, [&](std::size_t outer) {
          parallel_for({2, {}}, 3, 1, [&](std::size_t inner) { ++counts[3 * outer + inner]; });
        });
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  for (const std::vector<int>& counts : visits) CHECK(counts == std::vector<int>(12, 2000));
}

#ifdef _OPENMP
/// Returns once `count` threads have called it, so each of them must be a different one.
void meet(std::atomic<int>& arrived, int count) {
  ++arrived;
  while (arrived < count) std::this_thread::yield();
}

TEST_CASE("helpers join a loop, also after they have gone to sleep") {
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> arrived{0};
    parallel_for({4, {}}, 4, 1, [&](std::size_t /*i*/) { meet(arrived, 4); });
    CHECK(arrived == 4);
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
}

TEST_CASE("a caller that has run out of blocks still polls") {
  const Execution execution{2, [polls = 0]() mutable {
                              if (++polls == 2) throw std::range_error("cancelled");
                            }};
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> arrived{0};
  const auto endless_on_helper = [&](std::size_t /*i*/) {
    meet(arrived, 2);
    while (std::this_thread::get_id() != caller) checkpoint();
  };
  CHECK_THROWS_AS(parallel_for(execution, 2, 1, endless_on_helper), std::range_error);
}

TEST_CASE("a loop inside an OpenMP region keeps to its thread") {
  std::atomic<int> strays{0};
#pragma omp parallel num_threads(2)
  {
    const std::thread::id caller = std::this_thread::get_id();
    parallel_for({2, {}}, 20, 1, [&](std::size_t /*i*/) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      if (std::this_thread::get_id() != caller) ++strays;
    });
  }
  CHECK(strays == 0);
}
#endif

}  // namespace
}  // namespace dbl::tests
