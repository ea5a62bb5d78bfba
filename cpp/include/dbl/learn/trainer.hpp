// Stochastic gradient descent on the labels, the softmax's sharpness and, for vectors, the space.
//
// The model is that of Stochastic Neighbor Compression (Kusner et al. 2014) and ProtoNN (Gupta et
// al. 2017), with only k terms for each example. The caller finds those k by an exact search every
// few dozen steps; in between, only their distances are brought up to date.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "dbl/learn/label_head.hpp"
#include "dbl/learn/softmax_shares.hpp"
#include "dbl/learn/space.hpp"

namespace dbl {

/// The rates and the regularisation of training. A rate is the typical length of a row's step.
struct StepRates {
  float label_rate = 0;
  float sharpness_rate = 0;
  float position_rate = 0;
  float stretch_rate = 0;
  float map_rate = 0;
  float map_decay = 0;      ///< see TrainableSpace::descend_map()
  float map_shrinkage = 0;  ///< see TrainableSpace::descend_map()
  /// The chance that a neighbour is left out, so that no example relies on one alone.
  float dropout = 0;
  float smoothing = 0;               ///< see LabelHead::judge()
  float least_mean_square = 1e-20F;  ///< see SoftmaxShares::weigh()
  std::uint64_t seed = 0;
};

/// The optimiser, which changes in place the parameters that it views. The result does not depend
/// on the threads. Row i of a membership holds the neighbours of examples[i], at most `k` of them.
class Trainer {
 public:
  /// `sharpness` is one row, which starts with the logarithm of the sharpness. With no space, the
  /// distances are those of the membership.
  Trainer(const LabelScores& labels, const Parameters& sharpness, const Truth& truth,
          const std::optional<Space>& space, std::size_t k, std::size_t batch_size,
          simd::Level level = simd::active_level())
      : level_(level),
        k_(k),
        batch_size_(batch_size),
        scores_(labels),
        truth_(truth),
        labels_(labels.values, 1),
        sharpness_(sharpness, 0),
        slope_stride_(detail::LabelHead::slope_stride(labels)),
        slot_stride_(std::max(k * slope_stride_, labels.values.width)),
        slopes_(batch_size * slot_stride_),
        pairs_(batch_size * k),
        by_sharpness_(batch_size) {
    if (space) space_.emplace(*space, batch_size);
  }

  /// Takes one step for each batch of the examples, in order, at a speed that goes evenly from
  /// `start` to `end`. It multiplies the rates and the penalties.
  void train(Span<const std::int64_t> examples, const Membership& neighbours,
             const StepRates& rates, float start, float end, const Execution& execution = {}) {
    for (std::size_t first = 0; first < examples.size(); first += batch_size_) {
      const std::size_t count = std::min(batch_size_, examples.size() - first);
      StepRates seeded = rates;
      seeded.seed = detail::random_bits(rates.seed, first);
      differentiate(examples.slice(first, count), neighbours.slice(first, count), seeded,
                    execution);
      const float done = static_cast<float>(first) / static_cast<float>(examples.size());
      descend(rates, start + (end - start) * done, execution);
    }
  }

  /// Adds the gradient of one batch's total loss to the tables.
  void differentiate(Span<const std::int64_t> examples, const Membership& neighbours,
                     const StepRates& rates, const Execution& execution = {}) {
    const std::size_t parts = parts_for(execution);
    while (workers_.size() < parts) workers_.push_back(make_worker());
    if (space_) space_->begin_batch();
    in_parts(execution, [&](auto isa, std::size_t part) DBL_LAMBDA {
      const auto slots = detail::RowRange::part(examples.size(), part, parts);
      differentiate_slots<decltype(isa)>(examples, neighbours, rates, slots, workers_[part]);
    });
    in_parts(execution, [&](auto isa, std::size_t part)
                            DBL_LAMBDA { gather<decltype(isa)>(examples, part, parts); });
  }

  /// Writes each example's loss and error, with the distances of the membership. If
  /// `losses_without` is not null, it receives examples x k values: how much the loss would rise
  /// without each neighbour.
  void evaluate(Span<const std::int64_t> examples, const Membership& neighbours, float* losses,
                float* errors, float* losses_without, const Execution& execution = {}) const {
    const auto evaluate_one = [&](auto isa, Worker& worker, std::size_t i) DBL_LAMBDA {
      using Isa = decltype(isa);
      const auto example = static_cast<std::size_t>(examples[i]);
      const std::size_t count = worker.softmax.read(neighbours, i);
      const detail::Shares shares = pool<Isa>(worker, neighbours, i, count, StepRates());
      const detail::Judgement judgement = worker.head.judge<Isa>(example, 0);
      losses[i] = judgement.loss;
      errors[i] = std::max(judgement.error, 0.0F);
      for (std::size_t rank = 0; rank < neighbours.k && losses_without != nullptr; ++rank) {
        losses_without[i * neighbours.k + rank] =
            rank < count ? worker.head.loss_without<Isa>(example, shares, rank) - losses[i] : 0;
      }
    };
    parallel_blocks(
        execution, examples.size(), 256, [&] { return make_worker(); },
        [&](Worker& worker, std::size_t begin, std::size_t end) {
          simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
            for (std::size_t i = begin; i < end; ++i) evaluate_one(isa, worker, i);
          });
        });
  }

  /// Returns the labels and the sharpness and, with a space, the positions, stretch and map.
  std::vector<detail::Table*> tables() {
    if (!space_) return {&labels_, &sharpness_};
    return {&labels_, &sharpness_, &space_->positions(), &space_->stretch(), &space_->map()};
  }

 private:
  /// An example and one of its neighbours.
  struct Pair {
    std::int32_t representative;  // or -1, if it was not reached
    float share;
    float by_square;
  };

  /// The scratch of one thread.
  struct Worker {
    detail::SoftmaxShares softmax;
    detail::LabelHead head;
    std::vector<float> slopes;
    std::vector<std::uint32_t> owned_ranks;
  };

  Worker make_worker() const {
    return {detail::SoftmaxShares(k_), detail::LabelHead(scores_, truth_, k_),
            std::vector<float>(k_), std::vector<std::uint32_t>(k_ + 1)};
  }

  /// A thread must have enough to do, to repay the parameters' trip to its cache.
  std::size_t parts_for(const Execution& execution) const {
    const std::size_t cost = k_ * (64 + scores_.values.width) + (space_ ? space_->cost(k_) : 0);
    return std::min(
        {execution.thread_count(), 1 + cost * batch_size_ / 262144, batch_size_ / 8 + 1});
  }

  template <class Body>
  void in_parts(const Execution& execution, const Body& body) {
    parallel_for(execution, parts_for(execution), 1, [&](std::size_t part) {
      simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA { body(isa, part); });
    });
  }

  template <class Isa>
  DBL_KERNEL detail::Shares pool(Worker& worker, const Membership& neighbours, std::size_t row,
                                 std::size_t count, const StepRates& rates) const {
    worker.softmax.weigh<Isa>(count, std::exp(sharpness_.parameters()[0][0]),
                              rates.least_mean_square, rates.dropout,
                              detail::random_bits(rates.seed, row));
    const detail::Shares shares{neighbours.representatives + row * neighbours.k,
                                worker.softmax.shares(), count};
    worker.head.pool<Isa>(shares);
    return shares;
  }

  template <class Isa>
  DBL_KERNEL void differentiate_slots(Span<const std::int64_t> examples,
                                      const Membership& neighbours, const StepRates& rates,
                                      detail::RowRange slots, Worker& worker) {
    constexpr std::size_t tile = simd::NarrowProduct::tile_rows;
    for (std::size_t slot = slots.begin; slot < slots.end; ++slot) {
      if (space_ && (slot - slots.begin) % tile == 0)
        space_->embed<Isa>(examples.slice(slot, std::min(tile, slots.end - slot)), slot);
      const Span<const std::int64_t> nearest(neighbours.representatives + slot * neighbours.k,
                                             neighbours.k);
      if (space_) space_->measure<Isa>(slot, nearest, worker.softmax.squares());
      const std::size_t count = space_ ? nearest.size() : worker.softmax.read(neighbours, slot);
      const detail::Shares shares = pool<Isa>(worker, neighbours, slot, count, rates);
      worker.head.judge<Isa>(static_cast<std::size_t>(examples[slot]), rates.smoothing);
      worker.head.differentiate<Isa>(shares, worker.slopes.data(), &slopes_[slot * slot_stride_]);
      by_sharpness_[slot] = worker.softmax.differentiate(worker.slopes.data());
      if (space_) space_->differentiate<Isa>(slot, nearest, worker.slopes.data());
      for (std::size_t rank = 0; rank < k_; ++rank) {
        pairs_[slot * k_ + rank] = rank < count ? Pair{static_cast<std::int32_t>(nearest[rank]),
                                                       shares.values[rank], worker.slopes[rank]}
                                                : Pair{-1, 0, 0};
      }
    }
  }

  template <class Isa>
  DBL_KERNEL void gather(Span<const std::int64_t> examples, std::size_t part, std::size_t parts) {
    const detail::RowRange representatives = labels_.part(part, parts);
    for (std::size_t slot = 0; slot < examples.size(); ++slot)
      gather_slot<Isa>(slot, representatives, workers_[part].owned_ranks.data());
    if (space_) space_->gather_map<Isa>(examples, space_->map().part(part, parts));
    if (part + 1 == parts) {  // the last part owns the tables of one row
      for (std::size_t slot = 0; slot < examples.size(); ++slot)
        sharpness_.touch(0)[0] += by_sharpness_[slot];
      if (space_) space_->gather_stretch<Isa>(examples.size());
    }
    for (detail::Table* const table : tables()) table->measure<Isa>(table->part(part, parts));
  }

  template <class Isa>
  DBL_KERNEL void gather_slot(std::size_t slot, detail::RowRange representatives,
                              std::uint32_t* owned_ranks) {
    const Pair* const pairs = &pairs_[slot * k_];
    std::size_t count = 0;
    for (std::uint32_t rank = 0; rank < k_; ++rank) {  // with no branch to mispredict
      owned_ranks[count] = rank;
      count += static_cast<std::size_t>(representatives.holds(pairs[rank].representative));
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Pair& pair = pairs[owned_ranks[i]];
      simd::add_multiple<Isa>(
          labels_.touch(static_cast<std::size_t>(pair.representative)), pair.share,
          &slopes_[slot * slot_stride_ + owned_ranks[i] * slope_stride_], scores_.values.width);
      if (space_) space_->gather_position<Isa>(slot, pair.representative, pair.by_square);
    }
  }

  void descend(const StepRates& rates, float speed, const Execution& execution) {
    simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
      for (detail::Table* const table : tables()) table->pool<decltype(isa)>();
    });
    const std::size_t parts = parts_for(execution);
    in_parts(execution, [&](auto isa, std::size_t part)
                            DBL_LAMBDA { descend_part<decltype(isa)>(rates, speed, part, parts); });
  }

  template <class Isa>
  DBL_KERNEL void descend_part(const StepRates& rates, float speed, std::size_t part,
                               std::size_t parts) {
    labels_.descend<Isa>(
        labels_.part(part, parts), speed * rates.label_rate, [&](std::size_t row) DBL_LAMBDA {
          if (scores_.classes == nullptr) return;
          for (float& score : Span<float>(scores_.values[row], scores_.values.width))
            score = score > 0 ? score : 0;
        });
    const auto clamp = [&](std::size_t row) {
      float& logarithm = sharpness_.parameters()[row][0];
      logarithm = std::clamp(logarithm, -3.0F, 7.0F);
    };
    sharpness_.descend<Isa>(sharpness_.part(part, parts), speed * rates.sharpness_rate, clamp);
    if (!space_) return;
    const auto step = [&](detail::Table& table, float rate) DBL_LAMBDA {
      table.descend<Isa>(table.part(part, parts), speed * rate, [](std::size_t /*row*/) {});
    };
    step(space_->positions(), rates.position_rate);
    step(space_->stretch(), rates.stretch_rate);
    space_->descend_map<Isa>(space_->map().part(part, parts), speed * rates.map_rate,
                             speed * rates.map_decay, speed * rates.map_shrinkage);
  }

  simd::Level level_;
  std::size_t k_;
  std::size_t batch_size_;
  LabelScores scores_;
  Truth truth_;
  detail::Table labels_;
  detail::Table sharpness_;
  std::optional<detail::TrainableSpace> space_;
  std::size_t slope_stride_;
  std::size_t slot_stride_;
  simd::Buffer<float> slopes_;
  simd::Buffer<Pair> pairs_;
  std::vector<float> by_sharpness_;
  std::vector<Worker> workers_;
};

}  // namespace dbl
