// Where releases or GPUs differ. Each scenario prints what it met, for the test to compare.
#include <hip/hip_ext.h>
#include <unistd.h>

#include "later.h"

static void show(long value) { std::printf("%ld ", value); }

// Holds a stream up until a thread lets it go, and says whether `work` waited for that.
template <class Work>
static void show_waiting(hipStream_t stream, Work work) {
  static volatile bool passed;
  passed = false;
  CHECK(hipLaunchHostFunc(stream, [](void*) { usleep(1500000), passed = true; }, nullptr));
  CHECK(work());
  show(passed);
  CHECK(hipStreamSynchronize(stream));
}

SCENARIO(host_copy) {
  hipStream_t stream = new_stream();
  int *from = pinned_zeros(1), *to = pinned_zeros(1);
  show_waiting(stream, [&] { return hipMemcpyAsync(to, from, 4, hipMemcpyHostToHost, stream); });
}

SCENARIO(rows_between_gpus) {
  int* here = device_zeros(4);
  CHECK(hipSetDevice(1));
  int* there = device_zeros(4);
  show_waiting(nullptr, [&] { return hipMemcpy2D(there, 8, here, 8, 4, 2, hipMemcpyDeviceToDevice); });
  show_waiting(nullptr, [&] { return hipMemcpy(there, here, 4, hipMemcpyDeviceToDevice); });
}

SCENARIO(unmap) {
  AllocationProperties properties{hipMemAllocationTypePinned, 0, {hipMemLocationTypeDevice, 0}};
  hipMemAccessDesc grant{{hipMemLocationTypeDevice, 1}, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t handle;
  void* range;
  CHECK(hipMemCreate(&handle, 4096, (hipMemAllocationProp*)&properties, 0));
  CHECK(hipMemAddressReserve(&range, 4096, 0, nullptr, 0));
  CHECK(hipMemMap(range, 4096, 0, handle, 0));
  CHECK(hipMemSetAccess(range, 4096, &grant, 1));
  CHECK(hipSetDevice(1));
  show_waiting(new_stream(), [&] { return hipMemUnmap(range, 4096); });
}

template <class Work>
static void show_under_capture(hipStreamCaptureMode mode, Work work) {
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  CHECK(hipStreamBeginCapture(stream, mode));
  show(work(stream));
  (void)hipStreamEndCapture(stream, &graph);
}

SCENARIO(captures) {
  int *word = device_zeros(1), *flag = pinned_zeros(1), value = 0;
  hipStream_t other = new_stream(), held = new_stream();
  hipEvent_t event = recorded(other);
  hipMemPool_t pool;
  hipMemPoolProps wanted{hipMemAllocationTypePinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice, 0}};
  CHECK(hipDeviceSynchronize());
  auto global = hipStreamCaptureModeGlobal;
  show_under_capture(global, [&](auto) { return hipMemcpy(word, &value, 4, hipMemcpyDefault); });
  show_under_capture(global, [&](auto) { return hipMemset(word, 0, 4); });
  show_under_capture(global, [&](auto) { return hipMemcpyWithStream(word, &value, 4, hipMemcpyDefault, other); });
  show_under_capture(global, [&](auto) { return hipMemPoolCreate(&pool, &wanted); });
  show_under_capture(global, [&](auto) { return hipStreamSynchronize(other); });
  show_under_capture(global, [&](auto) { return hipStreamQuery(other); });
  show_under_capture(global, [&](auto) { return hipEventSynchronize(event); });
  show_under_capture(global, [&](auto) { return hipEventQuery(event); });
  show_under_capture(hipStreamCaptureModeRelaxed, [&](auto) { return hipDeviceSynchronize(); });
  CHECK(hipStreamWaitValue32(held, flag, 1, hipStreamWaitValueEq));
  event = recorded(held);
  show_under_capture(global, [&](auto stream) { return hipStreamWaitEvent(stream, event, 0); });
  CHECK(hipStreamWriteValue32(other, flag, 1, 0));
}

__global__ void nothing() {}

SCENARIO(launches) {
  int *number = device_zeros(1), digit = 1;
  void* arguments[] = {&number, &digit};
  hipFunction_t function, empty;
  CHECK(hipGetFuncBySymbol(&function, (void*)append));
  CHECK(hipGetFuncBySymbol(&empty, (void*)nothing));
  hipStream_t stream = new_stream(hipStreamDefault);
  CHECK(hipLaunchKernel((void*)append, 1, 1, arguments, 0, stream));
  CHECK(hipSetDevice(1));
  show(hipLaunchKernel((void*)append, 1, 1, arguments, 0, stream));
  CHECK(hipSetDevice(0));
  hipError_t too_high = hipModuleLaunchKernel(empty, 1, 65537, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  show(too_high);
  if (too_high) FAILS(hipModuleLaunchKernel(empty, 1u << 31, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr), too_high);
  show(hipLaunchKernel((void*)nothing, dim3(1, 1, 65537), 1, nullptr, 0, nullptr));
  show(hipExtModuleLaunchKernel(empty, 100, 1, 1, 64, 1, 1, 0, nullptr, nullptr, nullptr));

  struct { int* number; int digit; } packed{device_copy({4}), 2};
  for (size_t size : {8, 0}) {
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    show(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  }
  show(fetch(packed.number));
}

SCENARIO(properties) {
  for (auto attribute : {hipDeviceAttributeSharedMemPerBlockOptin, hipDeviceAttributeEccEnabled, hipDeviceAttribute_t(10015),
                         hipDeviceAttributeMaxRegistersPerBlock, hipDeviceAttributeMaxBlocksPerMultiProcessor}) {
    int value;
    CHECK(hipDeviceGetAttribute(&value, attribute, 0));
    show(value);
  }
  int blocks;
  CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, (void*)nothing, 64, 16384));
  show(blocks);
}

SCENARIO(last_errors) {
  (void)hipSetDevice(9);
  show(hipExtGetLastError());
  show(hipGetLastError());
}

SCENARIO(newer_values) {
  static char page[4096];
  size_t limit;
  hipCtx_t context = nullptr, current;
  show(hipHostRegister(page, sizeof page, 0x80000000));
  show(hipDeviceGetLimit(&limit, hipLimit_t(0x1001)));
  show(hipPointerGetAttribute(&context, HIP_POINTER_ATTRIBUTE_CONTEXT, device_zeros(1)));
  CHECK(hipCtxGetCurrent(&current));
  show(context == current);
}

SCENARIO(refusals) {
  int *device = device_zeros(4), pageable[4];
  void* made;
  hipFunction_t empty;
  CHECK(hipGetFuncBySymbol(&empty, (void*)nothing));
  show(hipMemcpy2D(pageable, 8, device, 8, 4, 2, hipMemcpyHostToDevice));
  show(hipHostAlloc(&made, 4, hipHostMallocCoherent));
  show(hipMemAddressReserve(&made, 100, 0, nullptr, 0));
  show(hipDeviceSetLimit(hipLimit_t(3), 0));
  show(hipHccModuleLaunchKernel(empty, 64, 1, 1, -1, 1, 1, 0, nullptr, nullptr, nullptr));
  show_under_capture(hipStreamCaptureModeGlobal, [&](auto) { return hipExtMallocWithFlags(&made, 4, 1); });
  show_under_capture(hipStreamCaptureModeGlobal, [&](auto it) { return hipMemcpyAsync(device, device, 0, hipMemcpyDefault, it); });
}

// How many nodes a capture gets from a write of a value, and from a copy between peers.
SCENARIO(uncaptured) {
  int *word = device_zeros(1), *other = device_zeros(1);
  hipStream_t stream = new_stream();
  for (bool copies : {false, true}) {
    hipGraph_t graph;
    size_t nodes;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    CHECK(copies ? hipMemcpyPeerAsync(word, 0, other, 0, 4, stream) : hipStreamWriteValue32(stream, word, 1, 0));
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphGetNodes(graph, nullptr, &nodes));
    show(nodes);
  }
}

__global__ void trap_and_load(int* word, int format) {
  __builtin_debugtrap();
  word[1] = __builtin_amdgcn_raw_buffer_load_b32(__builtin_amdgcn_make_buffer_rsrc(word, 0, 4, format), 4 * threadIdx.x, 0, 0);
}

SCENARIO(instructions) {
  int* words = device_copy({5, 9});
  for (int format : {0x30020000, 0x30000000}) {
    trap_and_load<<<1, 1>>>(words, format);
    show(fetch(words + 1));
  }
}

static void launch_and_unload(bool held_up, bool in_graph = false) {
  hipStream_t stream = new_stream();
  int *number = device_zeros(1), digit = 1;
  void* arguments[] = {&number, &digit};
  hipModule_t module;
  hipFunction_t function;
  CHECK(hipModuleLoadData(&module, module_image().data()));
  CHECK(hipModuleGetFunction(&function, module, "append"));
  if (held_up) CHECK(hipLaunchHostFunc(stream, [](void*) { usleep(1500000); }, nullptr));
  if (in_graph) CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
  if (in_graph) {
    hipGraph_t graph;
    hipGraphExec_t instance;
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    CHECK(hipGraphLaunch(instance, stream));
  }
  if (bug) usleep(100000);
  else CHECK(hipStreamSynchronize(stream));
  CHECK(hipModuleUnload(module));
}

SCENARIO(unload) { launch_and_unload(false); }
SCENARIO(unload_in_graph) { launch_and_unload(false, true); }
SCENARIO(unload_held_up) { launch_and_unload(true); }

SCENARIO(free_of_pool_memory) {
  hipStream_t stream = new_stream();
  int* number;
  CHECK(hipMallocAsync((void**)&number, 4, stream));
  CHECK(hipMemsetAsync(number, 0, 4, stream));
  CHECK(hipStreamSynchronize(stream));
  append<<<1, 1, 0, stream>>>(number, 1);
  CHECK(hipFree(number));
}

// Several scenarios in one run, each on a line of its own.
SCENARIO(table) {
  for (auto row : {host_copy, unmap, captures, launches, properties, last_errors, newer_values, refusals, uncaptured}) {
    CHECK(hipSetDevice(0));
    (void)hipGetLastError();
    row();
    std::puts("");
  }
}

// The input is a code object, which the mock in hiprtc.c gives back as what it has linked.
SCENARIO(links) {
  Handle link;
  int cuda_only = 0, bitcode = 100, spirv = 103;
  void* code = nullptr;
  size_t size = 0x07230203;
  FAILS(hipLinkCreate(1, &cuda_only, &code, &link), hipErrorInvalidValue);
  CHECK(hipLinkCreate(0, nullptr, nullptr, &link));
  FAILS(hipLinkAddData(link, bitcode, &size, 8, "input", 0, nullptr, nullptr), hipErrorInvalidValue);
  FAILS(hipLinkAddData(link, spirv, &size, 8, "input", 0, nullptr, nullptr), hipErrorNotSupported);
  FAILS(hipLinkAddFile(link, spirv, "input.spv", 0, nullptr, nullptr), hipErrorNotSupported);
  FAILS(hipLinkComplete(link, &code, &size), hipErrorNotSupported);
  CHECK(hipLinkDestroy(link));
  FAILS(hipLinkDestroy(link), hipErrorInvalidValue);
}
