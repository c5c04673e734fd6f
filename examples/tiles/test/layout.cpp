#include "helper.hpp"
#include <fstream>
#include <tiles/layout.hpp>

int main(int, char** arguments) {
  std::ifstream counts(arguments[1]);
  expect("the table's being open", counts.is_open(), true);
  for (int count, expected; counts >> count >> expected;) expect("tiles_for", tiles::tiles_for(count), expected);
}
