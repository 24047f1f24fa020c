// A graph is launched on one stream while its buffer is still being cleared on another. One wait mends all its nodes.
// expect: stream-race
#include "case.h"

__global__ void add(int* sum, int amount) {
  *sum += amount;  // here
}

__global__ void twice(int* sum) { *sum *= 2; }

int main() {
  int* sum;
  CHECK(hipMalloc(&sum, sizeof(int)));
  hipStream_t setUp, work;
  CHECK(hipStreamCreate(&setUp));
  CHECK(hipStreamCreate(&work));

  hipGraph_t graph;
  hipGraphExec_t instance;
  CHECK(hipStreamBeginCapture(work, hipStreamCaptureModeGlobal));
  add<<<1, 1, 0, work>>>(sum, 3);
  twice<<<1, 1, 0, work>>>(sum);
  add<<<1, 1, 0, work>>>(sum, 1);
  CHECK(hipStreamEndCapture(work, &graph));
  CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));

  CHECK(hipMemsetAsync(sum, 0, sizeof(int), setUp));
#ifdef FIXED
  hipEvent_t cleared;
  CHECK(hipEventCreate(&cleared));
  CHECK(hipEventRecord(cleared, setUp));
  CHECK(hipStreamWaitEvent(work, cleared, 0));
#endif
  CHECK(hipGraphLaunch(instance, work));

  int result;
  CHECK(hipMemcpy(&result, sum, sizeof(int), hipMemcpyDeviceToHost));
  EXPECT(result == 7);
  return 0;
}
