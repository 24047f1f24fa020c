// Compiles a kernel for the device at run time, and runs it one thread too far.
#include <stdio.h>
#include <stdlib.h>

// By hand, so that this links against any release.
int hiprtcCreateProgram(void **, const char *, const char *, int, const char **, const char **);
int hiprtcCompileProgram(void *, int, const char **), hiprtcGetCodeSize(void *, size_t *), hiprtcGetCode(void *, char *);
int hipModuleLoadData(void **, const void *), hipModuleGetFunction(void **, void *, const char *);
int hipMalloc(void *, size_t), hipMemcpy(void *, const void *, size_t, int);
int hipModuleLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);

#define CHECK(call) \
  if (call) return fprintf(stderr, "%s failed\n", #call), 1

int main(void) {
  const char *source = "extern \"C\" __global__ void squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }";
  void *program, *module, *kernel;
  int *device, host[4];
  size_t bytes;
  CHECK(hiprtcCreateProgram(&program, source, "squares.hip", 0, NULL, NULL));
  CHECK(hiprtcCompileProgram(program, 0, NULL));
  CHECK(hiprtcGetCodeSize(program, &bytes));
  char *code = malloc(bytes);
  CHECK(hiprtcGetCode(program, code));
  CHECK(hipModuleLoadData(&module, code));
  CHECK(hipModuleGetFunction(&kernel, module, "squares"));
  CHECK(hipMalloc(&device, sizeof host));
  CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 5, 1, 1, 0, NULL, (void *[]){&device}, NULL));
  CHECK(hipMemcpy(host, device, sizeof host, 2));
  printf("%d %d %d %d\n", host[0], host[1], host[2], host[3]);
}
