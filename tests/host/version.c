// Prints HIP's version. COMPILER stands for the stamp that AMD's clang leaves in a program.
#include <stdio.h>
#ifdef COMPILER
__asm__(".ident \"AMD clang version 20.0.0git (https://github.com/RadeonOpenCompute/llvm-project " COMPILER ")\"");
#endif

int hipRuntimeGetVersion(int *version);

int main(void) {
  int version = 0;
  hipRuntimeGetVersion(&version);
  printf("%d\n", version);
}
