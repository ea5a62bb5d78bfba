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
/// is beyond the bound. For each symbol of the points it holds a bit for each code of the Alphabet.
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
          columns_(2 * simd::max_edit_words * scan.row_bytes_) {}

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
    // Up to this length, distances are exact in float32 and a panel takes a fraction of a second.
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

    void visit_panels(ResultSet& result) {
      const std::vector<detail::StringPanel>& panels = scan_->panels_;
      const std::size_t length = text_.size();
      auto longer = std::partition_point(panels.begin(), panels.end(),
                                         [&](const auto& panel) { return panel.longest < length; });
      for (auto shorter = longer; shorter != panels.begin() || longer != panels.end();) {
        const bool down = longer == panels.end() || (shorter != panels.begin() &&
                                                     shorter[-1].gap(length) < longer->gap(length));
        const detail::StringPanel& panel = down ? *--shorter : *longer++;
        if (static_cast<double>(panel.gap(length)) > result.bound()) return;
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
      const auto bound = static_cast<std::size_t>(std::min(result.bound(), 2.0 * longest_text));
      const simd::EditJob job{
          codes_,
          panel.masks.data(),
          panel.masks.data() + scan_->alphabet_.size() * panel.words * scan_->row_bytes_,
          panel.words,
          (bound + panel.longest - text_.size()) / 2,
          (bound + text_.size() - panel.shortest) / 2,
          columns_.data(),
          distances_.data()};
      switch (panel.lane_bytes) {
        case 1: simd::run<simd::EditDistances<std::uint8_t>>(scan_->level_, job); break;
        case 2: simd::run<simd::EditDistances<std::uint16_t>>(scan_->level_, job); break;
        case 4: simd::run<simd::EditDistances<std::uint32_t>>(scan_->level_, job); break;
        default: simd::run<simd::EditDistances<std::uint64_t>>(scan_->level_, job);
      }
      offer_lanes(panel.ids, result);
    }

    /// The kernel that sets a bit for each of 64 distances that is at most the bound.
    struct LanesAtMost {
      template <class Isa>
      DBL_KERNEL static std::uint64_t run(const float* distances, float bound) {
        return simd::mask_at_most<Isa, 64>(distances, bound);
      }
    };

    void offer_lanes(Span<const PointId> ids, ResultSet& result) {
      for (std::size_t first = 0; first < ids.size(); first += 64) {
        const auto bound = static_cast<float>(std::min(result.bound(), 2.0 * longest_text));
        std::uint64_t lanes = simd::run<LanesAtMost>(scan_->level_, &distances_[first], bound);
        if (ids.size() - first < 64) lanes &= (std::uint64_t{1} << (ids.size() - first)) - 1;
        for (; lanes != 0; lanes &= lanes - 1) {
          const std::size_t lane = first + static_cast<std::size_t>(__builtin_ctzll(lanes));
          double distance = distances_[lane];
          if (has_shared_codes_ && result.admits(distance, ids[lane])) {
            distance = scalar_query().distance(scan_->points_[ids[lane]], result.bound());
          }
          result.offer(distance, ids[lane]);
        }
      }
    }

    const StringScan* scan_;
    Levenshtein::Query query_;
    Text text_;
    std::vector<std::uint8_t> codes_;
    bool has_shared_codes_ = false;
    bool is_prepared_ = false;
    simd::Buffer<std::uint8_t> columns_;
    std::array<float, most_lanes> distances_{};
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
