// nvrtc FILE [FLAG]...: compiles a file with NVRTC, and prints the compiler's log and the hash of its PTX.
#include <nvrtc.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

int main(int argc, char** argv) {
  std::ifstream file(argc > 1 ? argv[1] : "");
  const std::string source(std::istreambuf_iterator<char>(file), {});
  nvrtcProgram program;
  if (!file || nvrtcCreateProgram(&program, source.c_str(), argv[1], 0, nullptr, nullptr) != NVRTC_SUCCESS) {
    std::cerr << "usage: nvrtc FILE [FLAG]...\n";
    return 2;
  }
  const bool compiles = nvrtcCompileProgram(program, argc - 2, argv + 2) == NVRTC_SUCCESS;
  std::size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, '\0');
  nvrtcGetProgramLog(program, &log[0]);
  std::cerr << log.c_str();
  if (!compiles) return 1;
  nvrtcGetPTXSize(program, &size);
  std::string ptx(size, '\0');
  nvrtcGetPTX(program, &ptx[0]);
  std::cout << "PTX " << std::hash<std::string>{}(ptx) << "\n";
}
