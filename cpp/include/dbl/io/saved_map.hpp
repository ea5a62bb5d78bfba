// The learned metric of a model file: from a user's row to the space of the representatives.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/io/query.hpp"
#include "dbl/learn/features.hpp"

namespace dbl::detail {

class SavedMap {
 public:
  SavedMap(const ModelFile& file, const Json& node, std::size_t width)
      : width_(width),
        centres_(file.vector<double>(node.at("centres"))),
        scales_(file.vector<double>(node.at("scales"), 0)),
        rank_(scales_.size()) {
    require(rank_ > 0, "the map has no columns");
    if (!node.at("factor").is_null()) pad(file.matrix<float>(node.at("factor"), -1e9, 1e9));
    if (node.at("columns").is_null()) {
      require(centres_.size() == width && scales_.size() == width,
              "the scales do not fit the columns");
      return;
    }
    columns_ = file.vector<std::int64_t>(node.at("columns"), 0, static_cast<double>(width) - 1);
    require(!factor_.empty() && columns_.size() == scales_.size() &&
                centres_.size() <= scales_.size() &&
                ascends_below(
                    {columns_.data() + centres_.size(), columns_.size() - centres_.size()}, width),
            "the scales do not fit the columns");
  }

  std::size_t rank() const { return rank_; }

  /// One per thread.
  class Worker {
   public:
    explicit Worker(const SavedMap& map)
        : map_(&map),
          dense_(tile * round_up(map.scales_.size(), simd::row_padding)),
          image_(tile * map.stride()) {}

    /// The result is valid until the next call.
    Span<const float> apply(const Query& query) {
      const Features features = read(query);
      const float* const factor = map_->factor_.empty() ? nullptr : map_->factor_.data();
      simd::run_lambda(map_->level_, [&](auto isa) DBL_LAMBDA {
        features.embed<decltype(isa)>({&first_, 1}, factor, map_->stride(), dense_.data(),
                                      image_.data());
      });
      return {image_.data(), map_->rank_};
    }

   private:
    static constexpr std::size_t tile = simd::NarrowProduct::tile_rows;

    Features read(const Query& query) {
      const SavedMap& map = *map_;
      if (map.columns_.empty())
        return {
            reader_.dense(query, map.width_), {&first_, 1}, map.width_, map.centres_, map.scales_};
      scaled_.clear();
      SparseScaling{map.columns_, map.centres_, map.scales_}.append_row(
          reader_.sparse(query, map.width_), 0, scaled_);
      return {scaled_.view(), {&first_, 1}, map.columns_.size(), {}, {}};
    }

    const SavedMap* map_;
    std::int64_t first_ = 0;
    QueryReader reader_;
    SparseMatrix scaled_;
    simd::Buffer<float> dense_;
    simd::Buffer<float> image_;
  };

 private:
  std::size_t stride() const { return round_up(rank_, simd::row_padding); }

  void pad(const Matrix<float>& factor) {
    require(factor.rows == scales_.size(), "the factor does not fit the scales");
    rank_ = factor.columns;
    factor_.assign(factor.rows * stride(), 0);
    for (std::size_t row = 0; row < factor.rows; ++row)
      std::copy_n(factor.view()[row].data(), rank_, &factor_[row * stride()]);
  }

  std::size_t width_;
  std::vector<double> centres_;
  std::vector<double> scales_;
  std::size_t rank_;
  std::vector<std::int64_t> columns_;
  simd::Buffer<float> factor_;
  simd::Level level_ = simd::active_level();
};

}  // namespace dbl::detail
