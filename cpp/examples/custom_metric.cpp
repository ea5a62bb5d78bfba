// A metric of your own: the Hamming distance between 64-bit hashes, searched by a cover tree.
#include <bitset>
#include <dbl/dbl.hpp>
#include <iostream>
#include <vector>

/// The number of bits in which two hashes differ.
struct Hamming {
  static bool has_triangle_inequality() { return true; }
  static double rounding() { return 0; }  // distances are exact

  /// One hash, whose distances to others are asked for.
  class Query {
   public:
    explicit Query(const Hamming& /*metric*/) {}
    void prepare(std::uint64_t hash) { hash_ = hash; }
    // Any value above the bound would do where the distance is above it.
    double distance(std::uint64_t other, double /*bound*/) const {
      return static_cast<double>(std::bitset<64>(hash_ ^ other).count());
    }

   private:
    std::uint64_t hash_ = 0;
  };
};

int main() try {
  using Hashes = std::vector<std::uint64_t>;
  const Hashes parliament{0x0000, 0xFF00, 0xFFFF};
  const Hashes hashes{0x0001, 0x0010, 0xFE00, 0xFF01, 0x7FFF};
  const std::vector<int> classes{0, 0, 1, 1, 2};
  const dbl::Classifier<dbl::CoverTree<Hamming, Hashes>> model(Hamming(), parliament, hashes,
                                                               classes, dbl::Sharing{1});
  for (const std::int64_t label : model.predict(Hashes{0xFFFE, 0x0100, 0xFF10}))
    std::cout << label << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
