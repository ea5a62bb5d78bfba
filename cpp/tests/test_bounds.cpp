#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstddef>

#include "dbl/bounds/holdout.hpp"

namespace {

/// The arguments of a Clopper-Pearson limit, and its value from a sum of terms in mpmath.
struct Limit {
  std::size_t errors;
  std::size_t samples;
  double delta;
  double exact;
};

}  // namespace

TEST_CASE("the Clopper-Pearson limit rounds up, and by little") {
  const std::array<Limit, 9> limits{{
      {0, 1, 0.05, 0.9500000000000001},
      {29, 60, 0.3, 0.5254044527339412},
      {999, 10089, 0.05, 0.10404555001875053},
      {0, 1000000000, 0.05, 2.995732269066785e-09},
      {11, 754950424, 0.05, 2.411749644105115e-08},
      {999, 100000000, 1e-12, 1.238862983423009e-05},
      {33, 650758105, 1e-300, 1.271543783347011e-06},
      {500000000, 1000000000, 0.05, 0.5000260079193697},
      {999999970, 1000000000, 1e-06, 0.9999999892891414},
  }};
  for (const Limit& limit : limits) {
    CAPTURE(limit.exact);
    const double bound = dbl::clopper_pearson(limit.errors, limit.samples, limit.delta);
    CHECK(bound >= limit.exact);
    CHECK(bound <= limit.exact * (1 + 3e-12));
  }
}

TEST_CASE("more errors or a lower delta never lower the Clopper-Pearson limit") {
  for (const std::size_t samples : {1100UL, 10089UL, 1000000000UL}) {
    for (std::size_t errors = 0; errors < 1100; ++errors) {
      const double bound = dbl::clopper_pearson(errors, samples, 0.05);
      REQUIRE(bound < dbl::clopper_pearson(errors + 1, samples, 0.05));
      REQUIRE(bound <= dbl::clopper_pearson(errors, samples, std::nextafter(0.05, 0.0)));
    }
  }
}

TEST_CASE("the Clopper-Pearson limit is no lower than the measured rate") {
  CHECK(dbl::clopper_pearson(30, 100, 0.999) >= 0.3);
  CHECK(dbl::clopper_pearson(99, 100, 1e-300) == 1);
}
