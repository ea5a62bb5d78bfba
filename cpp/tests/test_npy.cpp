#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "dbl/io/npy.hpp"
#include "support.hpp"

namespace dbl::tests {
namespace {

std::string npy_file(const std::string& header, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size() % 256);
  length[1] = static_cast<char>(header.size() / 256);
  return std::string("\x93NUMPY") + version + '\0' + length + header + "data";
}

TEST_CASE("an npy header may have any order of keys, quotes, spacing and version") {
  for (const std::string& header : std::vector<std::string>{
           "{'descr': '<f8', 'fortran_order': False, 'shape': (30, 2), }\n",
           "{'shape':(30,2),'fortran_order':False,'descr':'<f8'}\n",
           "{\"fortran_order\": False, \"shape\": (30, 2,), \"descr\": \"=f8\"}\n",
           " {\n\t'shape' : ( 30 ,  2 ) ,\n'descr' : 'f8' , 'fortran_order' : False }" +
               std::string(400, ' ') + "\n"}) {
    for (const char version : {'\1', '\2', '\3'}) {
      const std::string file = npy_file(header, version);
      const detail::NpyArray array = detail::read_npy(file);
      CHECK(array.shape == std::vector<std::size_t>{30, 2});
      CHECK(array.holds<double>());
      CHECK(std::string(array.bytes) == "data");
    }
  }
}

TEST_CASE("an npy type is told by its kind, size and byte order") {
  const auto array_of = [](std::string_view type) { return detail::NpyArray{type, {}, {}}; };
  for (const char* type : {"|u1", "<u1", ">u1", "u1"}) CHECK(array_of(type).holds<std::uint8_t>());
  for (const char* type : {">f8", "<f4", "<i8", "<f80", "<", ""})
    CHECK_FALSE(array_of(type).holds<double>());
}

TEST_CASE("a damaged npy header is refused") {
  const std::string sound = "{'descr': '<f8', 'fortran_order': False, 'shape': (3,)}";
  const auto refuses = [](const std::string& file) {
    CHECK_THROWS_AS(detail::read_npy(file), std::invalid_argument);
  };
  const auto with = [&](const std::string& part, const std::string& replacement) {
    return npy_file(std::string(sound).replace(sound.find(part), part.size(), replacement));
  };
  for (std::size_t size = 0; size < sound.size(); ++size) refuses(npy_file(sound.substr(0, size)));
  for (std::size_t size = 0; size < 10 + sound.size(); ++size)
    refuses(npy_file(sound).substr(0, size));
  refuses(npy_file(sound, 4));
  refuses(with("False", "True"));
  refuses(with("'descr': '<f8', ", ""));
  refuses(with("shape", "size"));
  refuses(with("}", "} 1"));
  for (const char* shape : {"-3,", "3 3", ",", "3.5,", "99999999999999999999999,"})
    refuses(with("3,", shape));
}

}  // namespace
}  // namespace dbl::tests
