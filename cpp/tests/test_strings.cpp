#include <array>
#include <numeric>

#include "dbl/metrics/levenshtein.hpp"
#include "dbl/search/cover_tree.hpp"
#include "dbl/search/string_scan.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

using Symbols = std::vector<std::uint32_t>;

/// The arguments of a Levenshtein, which the oracle reads too.
struct Variant {
  bool normalized;
  bool transpositions;

  Levenshtein metric() const { return {normalized, transpositions}; }
};

constexpr std::array<Variant, 4> variants{
    {{false, false}, {true, false}, {false, true}, {true, true}}};

double naive_distance(Text a, Text b, Variant variant) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t substituted = above[j - 1] + static_cast<std::size_t>(a[i - 1] != b[j - 1]);
      row[j] = std::min(std::min(above[j], row[j - 1]) + 1, substituted);
      if (variant.transpositions && i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  const std::size_t divisor =
      variant.normalized ? std::max({a.size(), b.size(), std::size_t{1}}) : 1;
  return static_cast<double>(row.back()) / static_cast<double>(divisor);
}

/// Multiples of 100, so that most of a large alphabet lies beyond one byte.
Symbols drawn(Random& random, std::size_t length, std::size_t alphabet) {
  Symbols symbols(length);
  for (std::uint32_t& symbol : symbols)
    symbol = static_cast<std::uint32_t>(100 * random.below(alphabet));
  return symbols;
}

/// Swaps pairs, then cuts and inserts runs, so that the best alignment strays from the diagonal.
Symbols mutated(Random& random, Symbols symbols, std::size_t alphabet) {
  const std::size_t rarity = 4 + random.below(60);
  for (std::size_t at = 1; at < symbols.size(); ++at) {
    if (random.below(rarity) == 0) std::swap(symbols[at - 1], symbols[at]);
  }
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

void check_bounds(const Levenshtein& metric, Text a, Text b, double exact) {
  Levenshtein::Query query(metric);
  query.prepare(a);
  for (const double bound :
       {infinity, exact, exact + 1, exact - 1, std::nextafter(exact, -1), exact / 2}) {
    const double found = query.distance(b, bound);
    CHECK((exact <= bound ? found == exact : found > bound));
  }
}

/// Compares every searcher that serves the variant, at every level, with a naive sort.
void check_searchers(Variant variant, const Strings& points, const Strings& queries) {
  std::vector<double> table;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    for (std::size_t j = 0; j < points.size(); ++j)
      table.push_back(naive_distance(queries[i], points[j], variant));
  }
  const auto oracle = [&](std::size_t i, std::size_t j) { return table[i * points.size() + j]; };
  const Levenshtein metric = variant.metric();
  for (const simd::Level level : simd::supported_levels())
    check_exact(Index<StringScan>(metric, points, {}, level), queries, oracle);
  check_exact(Index<Scan<Levenshtein, Strings>>(metric, points), queries, oracle);
  if (metric.has_triangle_inequality())
    check_exact(Index<CoverTree<Levenshtein, Strings>>(metric, points), queries, oracle);
}

/// Checks that a radius of exactly their distance reaches `point` from `query`. The point is in a
/// panel of its own length, beside strings that are too far to keep the band open.
void check_reached(Variant variant, const Symbols& query, const Symbols& point) {
  const double exact = naive_distance(query, point, variant);
  check_bounds(variant.metric(), query, point, exact);
  for (const simd::Level level : simd::supported_levels()) {
    StringSet points;
    points.add(point);
    for (std::uint32_t lane = 1; lane < simd::edit_vectors * simd::vector_bytes(level) / 8; ++lane)
      points.add(Symbols(point.size(), lane));
    const Index<StringScan> index(variant.metric(), points.view(), {1, {}}, level);
    const NeighborLists found = index.search_within(std::vector<Text>{query}, exact, {1, {}});
    CHECK((!found.indices.empty() && found.indices[0] == 0 && found.distances[0] == exact));
  }
}

TEST_CASE("an edit distance is exact within its bound, and above the bound otherwise") {
  Random random;
  for (const std::size_t length : {0, 1, 2, 9, 63, 64, 65, 127, 128, 129, 300, 900}) {
    for (std::size_t trial = 0; trial < 40; ++trial) {
      const Variant variant = variants[trial / 2 % 4];
      const std::size_t alphabet = trial % 2 == 0 ? 2 : 20;
      const Symbols a = drawn(random, length, alphabet);
      const Symbols b =
          trial % 5 == 0 ? drawn(random, random.below(400), 30) : mutated(random, a, alphabet);
      check_bounds(variant.metric(), a, b, naive_distance(a, b, variant));
    }
  }
}

TEST_CASE("string searchers match a naive sort") {
  Random random;
  for (const auto& [longest, alphabet] :
       {std::pair(6, 3), {40, 4}, {20, 600}, {60, 3000}, {200, 4}, {420, 2}}) {
    for (const Variant variant : variants) {
      StringSet points;
      StringSet queries;
      for (std::size_t family = 0; family < (longest < 100 ? 12 : 5); ++family) {
        const Symbols ancestor = drawn(random, random.below(longest + 1), alphabet);
        for (std::size_t i = 0; i < 20; ++i) points.add(mutated(random, ancestor, alphabet));
        queries.add(mutated(random, ancestor, alphabet + 1));
      }
      check_searchers(variant, points.view(), queries.view());
    }
  }
}

TEST_CASE("strings that just fill a lane, or just overflow it, match a naive sort") {
  Random random;
  for (const std::size_t bits : {8, 16, 32, 64, 128}) {
    for (const std::size_t longest : {bits, bits + 1}) {
      StringSet points;
      StringSet queries;
      for (std::size_t i = 0; i < 40; ++i) points.add(drawn(random, longest - i % 2, 3));
      for (const std::size_t length : {std::size_t{0}, bits - 1, bits, bits + 1})
        queries.add(drawn(random, length, 3));
      for (const Variant variant : variants)
        check_searchers(variant, points.view(), queries.view());
    }
  }
}

TEST_CASE("a transposition on the edge of the band is found, wherever words meet") {
  Random random;
  const Symbols middle = drawn(random, 330, 50);
  for (const std::size_t shift : {0, 1, 5}) {
    for (const std::size_t boundary : {64, 128, 256}) {
      for (std::size_t at = boundary - 7; at <= boundary + 1; ++at) {
        Symbols early = middle;
        std::swap(early[at - 1], early[at]);
        early.insert(early.end(), shift, 98);
        Symbols late = middle;
        late.insert(late.begin(), shift, 99);
        check_reached({at % 2 == 0, true}, early, late);
        check_reached({at % 2 == 0, true}, late, early);
      }
    }
  }
}

TEST_CASE("a band that narrows as edits are spent keeps the best alignment") {
  Random random;
  for (std::size_t trial = 0; trial < 100; ++trial) {
    const std::size_t alphabet = trial % 3 == 0 ? 2 : 30;
    const Symbols query = drawn(random, 250 + random.below(300), alphabet);
    check_reached(variants[trial % 4], query, mutated(random, query, alphabet));
  }
}

TEST_CASE("a quotient as the bound admits its own count of edits") {
  const Levenshtein metric(true, false);
  std::size_t wrong = 0;
  for (std::size_t longer = 0; longer < 500; ++longer) {
    for (std::size_t edits = 0; edits <= longer; ++edits) {
      const double bound = metric.distance_of(edits, longer);
      wrong += static_cast<std::size_t>(metric.most_edits(bound, longer) != edits);
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("only the plain edit distance obeys the triangle inequality") {
  const Symbols ab{1, 2};
  const Symbols ba{2, 1};
  for (const Variant variant : variants) {
    Levenshtein::Query query(variant.metric());
    const auto has_shortcut = [&](const Symbols& from, const Symbols& via, const Symbols& to) {
      query.prepare(via);
      const double detour = query.distance(from, infinity) + query.distance(to, infinity);
      query.prepare(from);
      return detour < query.distance(to, infinity);
    };
    CHECK(variant.metric().has_triangle_inequality() !=
          (has_shortcut(ab, {1, 2, 1}, ba) || has_shortcut(ab, ba, {2, 3, 1})));
  }
}

TEST_CASE("a search by radius skips the strings whose length is too different") {
  Random random;
  StringSet points;
  for (std::size_t i = 0; i < 2000; ++i) points.add(drawn(random, 10 + i / 40, 4));
  for (const Variant variant : variants) {
    const Index<StringScan> index(variant.metric(), points.view());
    const NeighborLists close =
        index.search_within(std::vector<Text>{points.view()[0]}, variant.normalized ? 0.15 : 1.5);
    CHECK(close.indices.at(0) == 0);
    CHECK(close.evaluations < 500);
  }
}

}  // namespace
}  // namespace dbl::tests
