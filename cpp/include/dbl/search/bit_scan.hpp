// Search among rows of bits, by Hamming or Jaccard distance.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/metrics/mismatch.hpp"
#include "dbl/search/outwards.hpp"
#include "dbl/search/scan.hpp"
#include "dbl/simd/count_kernel.hpp"

namespace dbl {

/// The searcher that holds a transposed copy of the bits, in panels of points with about as many
/// ones. So one count of shared ones is a cutoff for a whole panel, and can rule it out unread.
class BitScan {
 public:
  static constexpr std::size_t block_size = 64;

  BitScan(const BitMismatch& metric, const BitRows& points, std::vector<PointId> ids,
          const Execution& execution, simd::Level level = simd::active_level())
      : metric_(metric),
        points_(points),
        ids_(std::move(ids)),
        level_(level),
        vector_words_(simd::vector_bytes(level) / 4),
        zero_column_(32 * points.words.columns * vector_words_) {
    sort_by_mass(execution);
    panels_.resize(panel_count() * panel_words());
    parallel_for(execution, panel_count(), 1 + 16384 / panel_words(), [&](std::size_t panel) {
      simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA { fill<decltype(isa)>(panel); });
    });
  }

  /// One thread's queries, each as the list of its ones.
  class Worker {
   public:
    Worker(const BitScan& scan, std::size_t /*k*/) : scan_(&scan), query_(scan.metric_) {}

    template <class Queries>
    std::size_t search(const Queries& queries, std::size_t first, Span<ResultSet> results) {
      evaluations_ = 0;
      listed_.clear();
      columns_.clear();
      for (ResultSet& result : results) {
        query_.prepare(queries[first++]);
        list(result);
      }
      sweep();
      return evaluations_;
    }

   private:
    /// A query, whose ones are some of columns_.
    struct Listed {
      ResultSet* result;
      double mass;
      std::size_t first;
      std::size_t count;
    };

    void list(ResultSet& result) {
      if (!query_.held().has_only_flags()) {
        offer_all(query_, scan_->points_, scan_->ids_, result);
        evaluations_ += scan_->ids_.size();
        return;
      }
      const std::size_t first = columns_.size();
      const auto ones = static_cast<std::size_t>(query_.mass());
      listed_.push_back(
          {&result, query_.mass(), first, detail::round_up(ones, simd::CountShared::step)});
      columns_.resize(first + listed_.back().count, scan_->zero_column_);
      std::size_t* next = columns_.data() + first;
      detail::for_each_nonzero(query_.row(), [&](std::int64_t column, double /*value*/) {
        *next++ = static_cast<std::size_t>(column) * scan_->vector_words_;
      });
    }

    /// Visits the panels outwards from the queries' mean mass, near which their neighbours lie.
    void sweep() {
      double mean = 0;
      for (const Listed& query : listed_) mean += query.mass / static_cast<double>(listed_.size());
      const std::vector<double>& masses = scan_->masses_;
      const auto lighter =
          std::lower_bound(masses.begin(), masses.end() - 1, mean) - masses.begin();
      const std::size_t middle = static_cast<std::size_t>(lighter) / scan_->panel_size();
      for (std::size_t step = 0; step < scan_->panel_count(); ++step)
        visit(detail::outwards(middle, step, scan_->panel_count()));
    }

    void visit(std::size_t panel) {
      const BitScan& scan = *scan_;
      const std::size_t first = panel * scan.panel_size();
      const std::size_t size = std::min(scan.panel_size(), scan.ids_.size() - first);
      const std::uint32_t* const bits = &scan.panels_[panel * scan.panel_words()];
      pacer_.advance(columns_.size() / 16 + listed_.size());
      for (const Listed& query : listed_) {
        const double least =
            scan.metric_.least_shared(query.mass + scan.masses_[first], query.result->bound());
        if (least > std::min(query.mass, scan.masses_[first + size - 1])) continue;
        const Span<const std::size_t> columns(columns_.data() + query.first, query.count);
        const auto count = static_cast<std::size_t>(least);
        if (simd::run<simd::CountShared>(scan.level_, bits, columns, count, counts_))
          offer_lanes(query, first, size);
      }
    }

    void offer_lanes(const Listed& query, std::size_t first, std::size_t size) {
      const BitRow enough{{counts_.enough.data(), scan_->vector_words_}};
      detail::for_each_nonzero(enough, [&](std::int64_t bit, double /*value*/) {
        const auto lane = static_cast<std::size_t>(bit);
        if (lane >= size) return;
        const double masses = query.mass + scan_->masses_[first + lane];
        const auto overlap = static_cast<double>(2 * counts_.count(lane));
        query.result->offer(scan_->metric_.from_overlap(masses, overlap),
                            scan_->ids_[first + lane]);
        ++evaluations_;
      });
    }

    simd::SharedCounts counts_{};
    const BitScan* scan_;
    BitMismatch::Query query_;
    std::vector<Listed> listed_;
    std::vector<std::size_t> columns_;
    std::size_t evaluations_ = 0;
    Pacer pacer_;
  };

 private:
  std::size_t panel_size() const { return 32 * vector_words_; }
  std::size_t panel_count() const { return detail::divide_up(ids_.size(), panel_size()); }
  std::size_t panel_words() const { return zero_column_ + vector_words_; }

  void sort_by_mass(const Execution& execution) {
    std::vector<Neighbor> order(ids_.size());
    parallel_for(execution, ids_.size(), 1024,
                 [&](std::size_t i) { order[i] = {BitMismatch::mass(points_[ids_[i]]), ids_[i]}; });
    std::sort(order.begin(), order.end());
    masses_.resize(order.size());
    for (std::size_t i = 0; i < order.size(); ++i) {
      masses_[i] = order[i].distance;
      ids_[i] = order[i].id;
    }
  }

  /// The last point fills the spare lanes of the last panel.
  template <class Isa>
  DBL_KERNEL void fill(std::size_t panel) {
    using Bits = simd::Vector<std::uint32_t, Isa>;
    constexpr std::size_t words = simd::lanes<std::uint32_t, Isa>;
    std::array<const std::uint32_t*, 32 * words> rows;
    for (std::size_t lane = 0; lane < rows.size(); ++lane)
      rows[lane] =
          points_.words[ids_[std::min(panel * rows.size() + lane, ids_.size() - 1)]].data();
    std::uint32_t* out = &panels_[panel * panel_words()];
    for (std::size_t word = 0; word < points_.words.columns; ++word) {
      std::array<std::array<std::uint32_t, words>, 32> gathered;
      for (std::size_t lane = 0; lane < rows.size(); ++lane)
        gathered[lane % 32][lane / 32] = rows[lane][word];
      std::array<Bits, 32> square;
      for (std::size_t i = 0; i < 32; ++i) simd::load(square[i], gathered[i].data());
      simd::transpose_bits(square);
      for (std::size_t i = 0; i < 32; ++i, out += words) simd::store(out, square[i]);
    }
    simd::store(out, Bits{});
  }

  BitMismatch metric_;
  BitRows points_;
  std::vector<PointId> ids_;
  simd::Level level_;
  std::size_t vector_words_;
  std::size_t zero_column_;  // the offset of a panel's last vector, which holds zeros
  std::vector<double> masses_;
  simd::Buffer<std::uint32_t> panels_;
};

}  // namespace dbl
