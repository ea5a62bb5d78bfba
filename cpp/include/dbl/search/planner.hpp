// What the algorithm "auto" does: scan until a faster structure is seen to repay its build.
//
// All searchers give the same answers, so a plan affects only time. Threads share a plan, and none
// ever waits for another's review, so a forked child cannot hang on it either.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "dbl/any_points.hpp"
#include "dbl/search/graph_table.hpp"
#include "dbl/search/median.hpp"

namespace dbl {

/// An Index of any type, for queries of any kind that it can read.
class AnySearcher {
 public:
  /// Writes the neighbours of a set of one query, as Index::Cursor does.
  using Cursor = std::function<void(const AnyPoints&, double*, std::int64_t*)>;

  virtual ~AnySearcher() = default;
  /// As Index::search_each().
  virtual std::size_t search_each(const AnyPoints& queries, const ResultSet& request,
                                  const TakeNeighbors& take, const Execution& execution) const = 0;
  virtual Cursor cursor(std::size_t k) const = 0;
};

using SearcherPointer = std::shared_ptr<const AnySearcher>;
using BuildSearcher = std::function<SearcherPointer(const AnyPoints&, const Execution&)>;

/// The choice between a scan and something faster that must first be built.
class Plan {
 public:
  explicit Plan(SearcherPointer scan) : scan_(std::move(scan)) {}
  virtual ~Plan() = default;

  /// Returns the searcher that should answer this batch.
  virtual SearcherPointer choose(const AnyPoints& queries, const ResultSet& request,
                                 const Execution& execution) = 0;
  /// Returns the one for a server, which answers single queries and never pauses for a review.
  virtual SearcherPointer choose_for_good(std::size_t /*k*/) const { return scan_; }

  /// Gives the time in seconds. Tests simulate it.
  std::function<double()> clock = [] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  };

 protected:
  /// Returns the seconds that each of these queries takes.
  double time(const AnySearcher& searcher, const AnyPoints& queries, const ResultSet& request,
              const Execution& execution) const {
    const auto discard = [](std::size_t /*row*/, Span<const Neighbor> /*found*/) {};
    const double start = clock();
    searcher.search_each(queries, request, discard, execution);
    return (clock() - start) / static_cast<double>(size_of(queries));
  }

  SearcherPointer scan_;
  std::mutex reviewing_;
};

/// The plan for graphs: walk from each query, or look up a table of every node's nearest points.
/// The table may take as long to build as all the walks so far, this batch included.
class GraphPlan final : public Plan {
 public:
  /// Takes k and the seconds allowed, and throws OutOfTime if it needs longer.
  using BuildTable = std::function<SearcherPointer(std::size_t, double, const Execution&)>;

  GraphPlan(SearcherPointer scan, BuildTable build, std::size_t points, std::size_t nodes,
            Span<const double> lengths)
      : Plan(std::move(scan)),
        build_(std::move(build)),
        nodes_(nodes),
        lengths_(lengths),
        first_review_(points / 4) {}

  SearcherPointer choose(const AnyPoints& queries, const ResultSet& request,
                         const Execution& execution) override {
    if (request.has_fixed_bound()) return scan_;
    const std::size_t k = request.k();
    if (const Table* const table = newest_; table != nullptr && k <= table->k) {
      if (SearcherPointer searcher = table->searcher.lock()) return searcher;
    }
    const std::size_t count = size_of(queries);
    const std::size_t walked = walked_ += count;
    const bool is_too_large = nodes_ * k > std::max(most_labels, 4 * count * k);
    const std::unique_lock turn(reviewing_, std::try_to_lock);
    if (!turn || is_too_large || walked < next_review_ || count == 0) return scan_;
    next_review_ = 4 * walked;
    const double walk_time =
        walking_pace(queries, request, execution) * static_cast<double>(walked);
    if (walk_time < expected_seconds(static_cast<double>(k))) return scan_;
    const SearcherPointer table = table_or_scan(k, walk_time, execution);
    if (table == scan_) return scan_;
    newest_ = &tables_.emplace_back(Table{k, table});
    walked_ = 0;
    next_review_ = first_review_;
    return kept_ = table;
  }

  SearcherPointer choose_for_good(std::size_t k) const override {
    return nodes_ * k <= most_labels ? table_or_scan(k, /*seconds=*/3, {}) : scan_;
  }

 private:
  static constexpr std::size_t most_labels = std::size_t{1} << 23;

  /// A note of a table, which threads can read with no lock. Only the newest table is kept.
  struct Table {
    std::size_t k;
    std::weak_ptr<const AnySearcher> searcher;
  };

  SearcherPointer table_or_scan(std::size_t k, double seconds, const Execution& execution) const
      try {
    return build_(k, seconds, execution);
  } catch (const OutOfTime&) {
    return scan_;
  }

  /// The median of three parts of a sample, so that one odd node does not stand for all.
  double walking_pace(const AnyPoints& queries, const ResultSet& request,
                      const Execution& execution) const {
    const Sample probes(queries, std::min<std::size_t>(48, 1 + size_of(queries) / 16));
    std::vector<double> paces(std::min<std::size_t>(3, probes.size()));
    const std::size_t part = probes.size() / paces.size();
    for (std::size_t i = 0; i < paces.size(); ++i)
      paces[i] = time(*scan_, slice_of(probes.points(), i * part, part), request, execution);
    return detail::median(paces);
  }

  /// Roughly. Each label crosses each edge, and with unequal lengths passes through a heap.
  double expected_seconds(double k) const {
    const bool needs_heap = std::adjacent_find(lengths_.begin(), lengths_.end(),
                                               std::not_equal_to<>()) != lengths_.end();
    const double crossings = static_cast<double>(lengths_.size() + nodes_) * (15 + k / 2);
    return 1e-9 * k * (crossings + (needs_heap ? 400 * static_cast<double>(nodes_) : 0));
  }

  BuildTable build_;
  std::size_t nodes_;
  Span<const double> lengths_;
  // With fewer queries than this, the walks together pass fewer nodes than the table.
  std::size_t first_review_;
  std::size_t next_review_ = first_review_;
  std::atomic<std::size_t> walked_{0};
  std::deque<Table> tables_;
  std::atomic<const Table*> newest_{nullptr};
  SearcherPointer kept_;
};

/// The plan that scans or prunes with a tree, by timing both on the data itself.
///
/// Trees on growing samples of the points show how well they prune, for a small share of the time
/// that scanning takes. The choice is reviewed each time the queries have quadrupled.
///
/// A scan shares its pass over the points among a batch, so it may beat a tree on large batches and
/// lose on single queries. Small batches therefore have their own choice, timed at their own size.
class TreePlan final : public Plan {
 public:
  /// `probes` queries on each thread are enough for the scan to reach its speed.
  TreePlan(SearcherPointer scan, BuildSearcher build, const AnyPoints& points, std::size_t probes)
      : Plan(std::move(scan)), build_(std::move(build)), points_(points), probes_(probes) {}

  SearcherPointer choose(const AnyPoints& queries, const ResultSet& request,
                         const Execution& execution) override {
    const std::size_t k = request.k();
    const std::size_t count = size_of(queries);
    if (count == 0) return scan_;
    const std::size_t full = probes_ * execution.thread_count();
    const bool is_small = count < full;
    Verdict& verdict = (is_small ? small_verdicts_ : verdicts_)
                           .at(k > 0 ? 1 + static_cast<std::size_t>(std::ilogb(k)) : 0);
    const std::size_t seen = verdict.queries += count;
    const std::size_t probes = std::min(full, std::max(count, least_probes));
    const std::unique_lock turn(reviewing_, std::try_to_lock);
    // The first review waits until it costs little, unless there is a tree that may serve already.
    if (turn && seen >= std::max(verdict.next_review, tree_ ? 0 : 12 * probes)) {
      verdict.next_review = std::max(4 * seen, 12 * probes);
      // The points stand in for a small batch. Each then finds itself, hence one neighbour more.
      const AnyPoints& source = is_small ? points_ : queries;
      const std::size_t most = is_small ? probes : std::clamp(count / 100, probes, 16 * probes);
      const Trial trial{{source, std::min<std::size_t>(4, probes)},
                        {source, probes},
                        {source, most},
                        /*per_call=*/count,
                        is_small && k > 0 ? ResultSet::nearest(k + 1) : request,
                        execution};
      verdict.prefers_tree = review(trial, static_cast<double>(seen));
    }
    return verdict.prefers_tree ? tree_ : scan_;
  }

 private:
  static constexpr std::size_t least_probes = 16;
  static constexpr double growth = 8;  // from one sample's size to the next
  static constexpr double trial_share = 0.1;
  static constexpr double least_seconds = 0.015;  // a shorter scan repays neither tree nor trials
  static constexpr double least_pace = 4e-7;      // no tree answers faster on one thread
  /// What a new process may add to each of the scan's first few calls, which start its threads
  /// and touch its memory. A tree that leads by less must beat the scan a second time.
  static constexpr double warm_up_seconds = 0.005;

  /// The choice for all k between two powers of 2, or for all radii.
  struct Verdict {
    std::atomic<bool> prefers_tree{false};
    std::atomic<std::size_t> queries{0};
    std::size_t next_review = 0;
  };

  /// Three ever longer batches of queries, to time searchers on.
  struct Trial {
    Sample glance, fair, longest;
    std::size_t per_call;
    ResultSet request;
    Execution execution;
  };

  /// Returns the seconds that a query takes, from as few queries as will tell.
  double pace(const Trial& trial, const AnySearcher& searcher, double rival) const {
    const auto timed = [&](const Sample& batch) {
      const std::size_t step = std::min(trial.per_call, batch.size());
      std::vector<double> paces(batch.size() / step);
      for (std::size_t i = 0; i < paces.size(); ++i) {
        paces[i] = time(searcher, slice_of(batch.points(), i * step, step), trial.request,
                        trial.execution);
      }
      return detail::median(paces);
    };
    // The pace at which a batch takes so long that the cost of the call itself does not blur it.
    const auto clear = [](const Sample& batch) { return 1e-3 / static_cast<double>(batch.size()); };
    const double first = rival < infinity ? timed(trial.glance) : 0;
    if (first > 2 * rival + clear(trial.glance)) return first;
    const double fair = timed(trial.fair);
    const double blurred = rival < infinity
                               ? clear(trial.fair)
                               : warm_up_seconds / static_cast<double>(trial.fair.size());
    const bool is_enough =
        fair > blurred || fair > 4 * rival || trial.longest.size() == trial.fair.size();
    return is_enough ? fair : std::min(fair, timed(trial.longest));
  }

  /// Returns whether the tree is faster, and builds it first if that promises to pay.
  bool review(const Trial& trial, double queries) {
    const double scan_pace = pace(trial, *scan_, infinity);
    if (!tree_ && is_promising(trial, scan_pace, queries)) tree_ = build_(points_, trial.execution);
    if (!tree_) return false;
    const double tree_pace = pace(trial, *tree_, scan_pace);
    const double lead = (scan_pace - tree_pace) * static_cast<double>(trial.longest.size());
    return lead > warm_up_seconds || (lead > 0 && tree_pace < pace(trial, *scan_, infinity));
  }

  /// Would a tree on all the points repay its build over this many queries?
  bool is_promising(const Trial& trial, double scan_pace, double queries) const {
    const double scan_time = scan_pace * queries;
    const auto threads = static_cast<double>(trial.execution.thread_count());
    if (scan_time < least_seconds || scan_pace * threads < least_pace) return false;
    const double deadline = clock() + trial_share * scan_time;
    const auto size = static_cast<double>(size_of(points_));
    double last_pace = 0;
    for (auto steps = static_cast<int>(std::log2(size / 8) / std::log2(growth)); steps > 0;
         --steps) {
      const double shrinkage = std::pow(growth, steps);
      const Sample sample(points_, static_cast<std::size_t>(size / shrinkage));
      const double start = clock();
      const SearcherPointer tree = build_(sample.points(), trial.execution);
      const double build_time = clock() - start;
      const double tree_pace = pace(trial, *tree, scan_pace);
      if (tree_pace >= scan_pace) return false;
      // Growth slows as trees get larger, so this forecast errs on the side of the scan.
      const double slowing =
          last_pace > 0 ? std::clamp(tree_pace / last_pace, 1.0, growth) : growth;
      const double forecast =
          build_time * shrinkage + tree_pace * std::pow(slowing, steps) * queries;
      if (forecast < scan_time / 4) return true;
      // A tree of hundreds that slows as a scan does will not start to prune in time.
      if (sample.size() > 500 && slowing > 0.7 * growth && last_pace > 0 &&
          forecast > 4 * scan_time)
        return false;
      if (steps == 1 || clock() + growth * build_time > deadline) return forecast < scan_time;
      last_pace = tree_pace;
    }
    return false;
  }

  BuildSearcher build_;
  AnyPoints points_;
  std::size_t probes_;
  SearcherPointer tree_;
  std::array<Verdict, 32> verdicts_, small_verdicts_;
};

}  // namespace dbl
