#include <numeric>

#include "dbl/metrics/levenshtein.hpp"
#include "dbl/search/cover_tree.hpp"
#include "dbl/search/string_scan.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

using Symbols = std::vector<std::uint32_t>;

double naive_edits(Text a, Text b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const std::uint32_t symbol : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t substituted = diagonal + static_cast<std::size_t>(symbol != b[j - 1]);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, substituted}));
    }
  }
  return static_cast<double>(row.back());
}

/// Multiples of 100, so that most of a large alphabet lies beyond one byte.
Symbols drawn(Random& random, std::size_t length, std::size_t alphabet) {
  Symbols symbols(length);
  for (std::uint32_t& symbol : symbols)
    symbol = static_cast<std::uint32_t>(100 * random.below(alphabet));
  return symbols;
}

/// Cuts and inserts runs, so that the best alignment strays from the diagonal.
Symbols mutated(Random& random, Symbols symbols, std::size_t alphabet) {
  for (std::size_t edit = random.below(6); edit > 0; --edit) {
    const std::size_t at = random.below(symbols.size() + 1);
    const std::size_t run = random.below(1 + symbols.size() / 6);
    const auto place = symbols.begin() + static_cast<std::ptrdiff_t>(at);
    if (random.below(2) == 0) {
      symbols.erase(place, place + static_cast<std::ptrdiff_t>(std::min(run, symbols.size() - at)));
    } else {
      const Symbols extra = drawn(random, run + 1, alphabet);
      symbols.insert(place, extra.begin(), extra.end());
    }
  }
  return symbols;
}

struct StringSet {
  void add(const Symbols& string) {
    symbols.insert(symbols.end(), string.begin(), string.end());
    offsets.push_back(static_cast<std::int64_t>(symbols.size()));
  }
  Strings view() const { return {offsets.data(), symbols.data(), offsets.size() - 1}; }

  std::vector<std::int64_t> offsets{0};
  Symbols symbols;
};

TEST_CASE("an edit distance is exact within its bound, and above the bound otherwise") {
  Random random;
  Levenshtein::Query query{Levenshtein()};
  for (const std::size_t length : {0, 1, 9, 63, 64, 65, 127, 128, 129, 300, 900}) {
    for (std::size_t trial = 0; trial < 30; ++trial) {
      const std::size_t alphabet = trial % 2 == 0 ? 2 : 20;
      const Symbols a = drawn(random, length, alphabet);
      const Symbols b =
          trial % 5 == 0 ? drawn(random, random.below(400), 30) : mutated(random, a, alphabet);
      const double exact = naive_edits(a, b);
      query.prepare(a);
      for (const double bound : {infinity, exact, exact + 1, exact - 1, exact - 0.5, exact / 2}) {
        const double found = query.distance(b, bound);
        CHECK((exact <= bound ? found == exact : found > bound));
      }
    }
  }
}

TEST_CASE("string searchers match a naive sort") {
  Random random;
  for (const auto& [longest, alphabet] :
       {std::pair(6, 3), {40, 4}, {20, 600}, {60, 3000}, {200, 4}, {420, 2}}) {
    StringSet points;
    StringSet queries;
    for (std::size_t family = 0; family < 12; ++family) {
      const Symbols ancestor = drawn(random, random.below(longest + 1), alphabet);
      for (std::size_t i = 0; i < 20; ++i) points.add(mutated(random, ancestor, alphabet));
      queries.add(mutated(random, ancestor, alphabet + 1));
    }
    std::vector<double> table;
    for (std::size_t i = 0; i < queries.view().size() * points.view().size(); ++i) {
      table.push_back(naive_edits(queries.view()[i / points.view().size()],
                                  points.view()[i % points.view().size()]));
    }
    const auto oracle = [&](std::size_t i, std::size_t j) {
      return table[i * points.view().size() + j];
    };
    for (const simd::Level level : simd::supported_levels()) {
      check_exact(Index<StringScan>(Levenshtein(), points.view(), {}, level), queries.view(),
                  oracle);
    }
    check_exact(Index<Scan<Levenshtein, Strings>>(Levenshtein(), points.view()), queries.view(),
                oracle);
    check_exact(Index<CoverTree<Levenshtein, Strings>>(Levenshtein(), points.view()),
                queries.view(), oracle);
  }
}

TEST_CASE("a search by radius skips the strings whose length is too different") {
  Random random;
  StringSet points;
  for (std::size_t i = 0; i < 2000; ++i) points.add(drawn(random, 10 + i / 40, 4));
  const Index<StringScan> index(Levenshtein(), points.view());
  const NeighborLists close = index.search_within(std::vector<Text>{points.view()[0]}, 1.5);
  CHECK(close.indices.at(0) == 0);
  CHECK(close.evaluations < 500);
}

}  // namespace
}  // namespace dbl::tests
