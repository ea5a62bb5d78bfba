#include <stdexcept>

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

}  // namespace
}  // namespace dbl::tests
