// Search among strings by edit distance, with a string in each SIMD lane.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/search/scan.hpp"
#include "dbl/search/string_panels.hpp"

namespace dbl {

/// The searcher that visits panels outwards from the query's length, until the gap in length alone
/// puts them beyond the bound. For each symbol of the points it holds a bit for each code of the
/// Alphabet.
class StringScan {
 public:
  static constexpr std::size_t block_size = 4;

  StringScan(const Levenshtein& metric, const Strings& points, std::vector<PointId> ids,
             const Execution& execution, simd::Level level = simd::active_level())
      : metric_(metric),
        points_(points),
        ids_(std::move(ids)),
        alphabet_(points, execution),
        level_(level),
        row_bytes_(simd::edit_vectors * simd::vector_bytes(level)) {
    std::sort(ids_.begin(), ids_.end(), [&](PointId a, PointId b) {
      return std::pair(points[a].size(), a) < std::pair(points[b].size(), b);
    });
    panels_ = detail::plan_panels(points, ids_, row_bytes_);
    parallel_for(execution, panels_.size(), 16, [&](std::size_t i) {
      detail::fill_masks(panels_[i], points_, alphabet_, row_bytes_);
    });
  }

  // A copy's panels would borrow the original's ids.
  StringScan(const StringScan&) = delete;
  StringScan& operator=(const StringScan&) = delete;

  /// One thread's query, as codes of the alphabet, and the scratch of the edit kernel.
  class Worker {
   public:
    Worker(const StringScan& scan, std::size_t /*k*/)
        : scan_(&scan),
          query_(scan.metric_),
          columns_(simd::edit_column_rows * simd::max_edit_words * scan.row_bytes_) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      evaluations_ = 0;
      for (ResultSet& result : results) {
        prepare(queries[first++]);
        visit_panels(result);
      }
      return evaluations_;
    }

   private:
    static constexpr std::size_t most_lanes = simd::edit_vectors * 64;
    // Up to this length, edits are exact in float32 and a panel takes a fraction of a second.
    static constexpr std::size_t longest_text = 1 << 18;

    void prepare(Text text) {
      text_ = text;
      codes_.resize(text.size());
      has_shared_codes_ = is_prepared_ = false;
      for (std::size_t i = 0; i < text.size(); ++i) {
        codes_[i] = scan_->alphabet_.code(text[i]);
        has_shared_codes_ |= scan_->alphabet_.is_shared(codes_[i]);
      }
    }

    Levenshtein::Query& scalar_query() {
      if (!std::exchange(is_prepared_, true)) query_.prepare(text_);
      return query_;
    }

    /// No string of the panel is nearer than this. It grows with the gap in length on either side.
    double least_distance(const detail::StringPanel& panel) const {
      const std::size_t length = text_.size();
      return scan_->metric_.distance_of(panel.gap(length), std::max(length, panel.shortest));
    }

    /// No string of the panel is within the bound if it needs more edits than this.
    std::size_t most_edits(const detail::StringPanel& panel, double bound) const {
      return scan_->metric_.most_edits(bound, std::max(text_.size(), panel.longest));
    }

    void visit_panels(ResultSet& result) {
      const std::vector<detail::StringPanel>& panels = scan_->panels_;
      auto longer = std::partition_point(panels.begin(), panels.end(), [&](const auto& panel) {
        return panel.longest < text_.size();
      });
      for (auto shorter = longer; shorter != panels.begin() || longer != panels.end();) {
        const bool down =
            longer == panels.end() ||
            (shorter != panels.begin() && least_distance(shorter[-1]) < least_distance(*longer));
        const detail::StringPanel& panel = down ? *--shorter : *longer++;
        if (least_distance(panel) > result.bound()) return;
        visit(panel, result);
      }
    }

    void visit(const detail::StringPanel& panel, ResultSet& result) {
      evaluations_ += panel.ids.size();
      pacer_.advance((text_.size() + 1) * (panel.words + 1));
      if (panel.words == 0 || text_.size() > longest_text) {
        offer_all(scalar_query(), scan_->points_, panel.ids, result);
        return;
      }
      count_edits(panel, band_limit(panel, result.bound()), /*narrows=*/panel.words > 2);
      for (std::size_t first = 0; first < panel.ids.size(); first += 64)
        offer_lanes(panel, first, result);
    }

    /// Where the bound rules nothing out, a narrow band is tried first: its counts are never too
    /// small, so the largest is a limit for all lanes.
    std::size_t band_limit(const detail::StringPanel& panel, double bound) {
      const std::size_t limit = most_edits(panel, bound);
      const std::size_t longer = std::max(text_.size(), panel.longest);
      const std::size_t trial = longer - std::min(text_.size(), panel.shortest) + 32;
      if (limit < longer || limit < 4 * trial || panel.words <= 4) return limit;
      count_edits(panel, trial, /*narrows=*/false);
      const float most = *std::max_element(edits_.data(), edits_.data() + panel.ids.size());
      return std::min(limit, static_cast<std::size_t>(most));
    }

    /// Fills edits_. The limit is at least the panel's gap.
    void count_edits(const detail::StringPanel& panel, std::size_t limit, bool narrows) {
      const Levenshtein& metric = scan_->metric_;
      const simd::EditJob job{
          codes_,
          panel.masks.data(),
          panel.masks.data() + scan_->alphabet_.size() * panel.words * scan_->row_bytes_,
          panel.words,
          metric.most_lead(limit, panel.longest, text_.size()),
          metric.most_lead(limit, text_.size(), panel.shortest),
          narrows,
          columns_.data(),
          edits_.data()};
      if (metric.has_transpositions()) {
        run_kernel<detail::SwapColumn>(job, panel.lane_bytes);
      } else {
        run_kernel<detail::EditColumn>(job, panel.lane_bytes);
      }
    }

    template <template <class> class Column>
    void run_kernel(const simd::EditJob& job, std::size_t lane_bytes) const {
      switch (lane_bytes) {
        case 1: simd::run<simd::EditDistances<std::uint8_t, Column>>(scan_->level_, job); break;
        case 2: simd::run<simd::EditDistances<std::uint16_t, Column>>(scan_->level_, job); break;
        case 4: simd::run<simd::EditDistances<std::uint32_t, Column>>(scan_->level_, job); break;
        default: simd::run<simd::EditDistances<std::uint64_t, Column>>(scan_->level_, job);
      }
    }

    /// Offers up to 64 lanes, from `first` on.
    void offer_lanes(const detail::StringPanel& panel, std::size_t first, ResultSet& result) {
      const std::size_t count = std::min<std::size_t>(64, panel.ids.size() - first);
      std::uint64_t waiting = ~std::uint64_t{0} >> (64 - count);
      const auto offer_up_to = [&](std::size_t limit) {
        const auto most = static_cast<float>(limit);
        std::uint64_t lanes =
            waiting & simd::run<simd::LanesAtMost>(scan_->level_, &edits_[first], most);
        for (waiting ^= lanes; lanes != 0; lanes &= lanes - 1) {
          const std::size_t lane = first + static_cast<std::size_t>(__builtin_ctzll(lanes));
          offer(panel.ids[lane], static_cast<std::uint32_t>(edits_[lane]), result);
        }
      };
      // Until there is a bound, the nearest go first, so that few are displaced later.
      std::size_t limit = panel.gap(text_.size());
      for (; waiting != 0 && result.size() < result.k(); limit += 1 + limit / 8) offer_up_to(limit);
      offer_up_to(most_edits(panel, result.bound()));
    }

    void offer(PointId id, std::size_t edits, ResultSet& result) {
      const Text point = scan_->points_[id];
      double distance = scan_->metric_.distance_of(edits, std::max(text_.size(), point.size()));
      if (has_shared_codes_ && result.admits(distance, id))
        distance = scalar_query().distance(point, result.bound());
      result.offer(distance, id);
    }

    const StringScan* scan_;
    Levenshtein::Query query_;
    Text text_;
    std::vector<std::uint8_t> codes_;
    bool has_shared_codes_ = false;
    bool is_prepared_ = false;
    simd::Buffer<std::uint8_t> columns_;
    std::array<float, most_lanes> edits_{};
    std::size_t evaluations_ = 0;
    Pacer pacer_;
  };

 private:
  Levenshtein metric_;
  Strings points_;
  std::vector<PointId> ids_;
  detail::Alphabet alphabet_;
  simd::Level level_;
  std::size_t row_bytes_;
  std::vector<detail::StringPanel> panels_;
};

}  // namespace dbl
