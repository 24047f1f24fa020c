// snippets CODE STATES BYTES LANES: runs snippet n of the code object on the nth state in the file, in place.
#include <vector>

#include "case.h"

int main(int, char** argv) {
  hipModule_t module;
  hipFunction_t kernel;
  CHECK(hipModuleLoad(&module, argv[1]));
  CHECK(hipModuleGetFunction(&kernel, module, "snippets"));
  FILE* file = std::fopen(argv[2], "r+b");
  const size_t bytes = std::atoi(argv[3]);
  std::vector<char> host(bytes);
  void* state;
  CHECK(hipMalloc(&state, bytes));
  unsigned snippet = 0;
  for (; std::fread(host.data(), bytes, 1, file) == 1; snippet++) {
    void* arguments[] = {&state, &snippet};
    CHECK(hipMemcpy(state, host.data(), bytes, hipMemcpyHostToDevice));
    CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, std::atoi(argv[4]), 1, 1, 0, nullptr, arguments, nullptr));
    CHECK(hipMemcpy(host.data(), state, bytes, hipMemcpyDeviceToHost));
    EXPECT(std::fseek(file, -bytes, SEEK_CUR) == 0 && std::fwrite(host.data(), bytes, 1, file) == 1 && std::fflush(file) == 0);
  }
  std::printf("%u snippets\n", snippet);
}
