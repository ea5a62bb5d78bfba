// The loss of a chamber's scores, and its derivatives by them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "dbl/learn/label_head.hpp"
#include "dbl/model/committee.hpp"

namespace dbl::detail {

/// Judges scores as a Link reads them: under cross entropy, or under the squared loss after a bend.
/// One per thread.
class ChamberLoss {
 public:
  /// `bends` has one for each output of a regressor.
  ChamberLoss(const Truth& truth, Span<const double> bends)
      : truth_(truth), bends_(bends), chances_(round_up(truth.outputs, simd::row_padding)) {}

  bool is_regression() const { return truth_.objective != Objective::cross_entropy; }
  std::size_t scores() const {
    return !is_regression() && truth_.outputs == 2 ? 1 : truth_.outputs;
  }

  /// Replaces an example's scores, which lie `stride` apart, by `weight` times their slopes.
  template <class Isa>
  DBL_KERNEL Judgement judge(std::size_t example, float weight, float smoothing, float* values,
                             std::size_t stride) {
    if (is_regression()) return judge_targets(example, weight, values, stride);
    const std::size_t classes = truth_.outputs;
    const std::size_t unscored = classes - scores();
    float* const chances = chances_.data();
    std::fill(chances + classes, chances + chances_.size(), simd::no_exponent);
    chances[0] = 0;
    for (std::size_t t = 0; t < scores(); ++t) chances[unscored + t] = values[t * stride];
    const SparseRow wanted = truth_.classes[example];
    const float top = simd::greatest<Isa>(chances, chances_.size());
    Judgement judgement{top, 0};
    for (std::size_t i = 0; i < wanted.size(); ++i)
      judgement.loss -= static_cast<float>(wanted.values[i]) * chances[wanted.columns[i]];
    const float total = simd::exponentiate<Isa>(chances, top, chances_.size());
    judgement.loss += std::log(total);
    simd::multiply<Isa>(chances, 1 / total, chances_.size());
    for (std::size_t i = 0; i < wanted.size(); ++i)
      chances[wanted.columns[i]] -= (1 - smoothing) * static_cast<float>(wanted.values[i]);
    judgement.error = simd::dot<Isa>(chances, chances, chances_.size());
    const float even = smoothing / static_cast<float>(classes);
    for (std::size_t t = 0; t < scores(); ++t)
      values[t * stride] = weight * (chances[unscored + t] - even);
    return judgement;
  }

 private:
  /// A skewed target is noisier where it is large, so a miss there counts for less in the slopes.
  /// As that factor depends on the prediction alone, the best prediction is still the mean.
  Judgement judge_targets(std::size_t example, float weight, float* values,
                          std::size_t stride) const {
    double square = 0;
    for (std::size_t t = 0; t < scores(); ++t) {
      const double predicted = Link::bent(values[t * stride], bends_[t]);
      const double miss = predicted - truth_.targets[example * scores() + t];
      const double spread = std::sqrt(std::max(1 + bends_[t] * predicted, 1e-3));
      values[t * stride] = weight * static_cast<float>(miss / spread);
      square += miss * miss;
    }
    return {static_cast<float>(square), static_cast<float>(square)};
  }

  Truth truth_;
  Span<const double> bends_;
  simd::Buffer<float> chances_;
};

}  // namespace dbl::detail
