// Devices, streams, events, launches and graphs, each checked against what the host computes.
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <thread>
#include <vector>

#include "../support/runtime-scenarios.h"
// This one needs the runtime's header first.
#include <hip/hip_cooperative_groups.h>

__device__ int counter = 40;
__constant__ int factors[2] = {2, 3};

// Appends a digit, so that the result spells out the order of launches.
extern "C" __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }
__global__ void use_variables(int* out) { *out = ++counter * factors[1]; }
__global__ void await(int* flag) { while (!acquire(flag)) {} }
__global__ void __launch_bounds__(64) bounded(int* out) { atomicAdd(out, 1); }
__global__ void trap() { __builtin_trap(); }

__global__ void geometry(unsigned* sum) {
  extern __shared__ unsigned staged[];
  staged[threadIdx.x] = blockIdx.z * 100 + blockIdx.y * 10 + blockIdx.x + gridDim.y * blockDim.x;
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(sum, staged[blockDim.x - 1]);
}

__global__ void rotate(int* values, int* out) {
  values[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  out[blockIdx.x] = values[(blockIdx.x + 1) % gridDim.x];
}

SCENARIO(list_devices) {
  int count = 0;
  if (hipGetDeviceCount(&count) == hipErrorNoDevice) std::exit(3);
  for (int device = 0; device < count; ++device) {
    hipDeviceProp_t it;
    CHECK(hipGetDeviceProperties(&it, device));
    std::printf("%s|%s|%d|%d|%zu|%d\n", it.name, it.gcnArchName, it.multiProcessorCount, it.warpSize,
                it.totalGlobalMem >> 30, it.pciBusID);
    const std::pair<hipDeviceAttribute_t, int> twins[] = {
        {hipDeviceAttributeMultiprocessorCount, it.multiProcessorCount},
        {hipDeviceAttributeWarpSize, it.warpSize},
        {hipDeviceAttributePciBusId, it.pciBusID},
        {hipDeviceAttributeMaxThreadsPerBlock, it.maxThreadsPerBlock},
        {hipDeviceAttributeMaxSharedMemoryPerBlock, it.sharedMemPerBlock},
        {hipDeviceAttributeMaxGridDimY, it.maxGridSize[1]},
        {hipDeviceAttributeClockRate, it.clockRate},
        {hipDeviceAttributeComputeCapabilityMajor, it.major},
        {hipDeviceAttributeCooperativeLaunch, it.cooperativeLaunch},
        {hipDeviceAttributeIsLargeBar, it.isLargeBar},
        {hipDeviceAttributeManagedMemory, it.managedMemory}};
    for (auto [attribute, expected] : twins) {
      int value;
      CHECK(hipDeviceGetAttribute(&value, attribute, device));
      EXPECT(value == expected);
    }
  }
}

SCENARIO(last_error) {
  int version, device;
  CHECK(hipRuntimeGetVersion(&version));
  EXPECT(hipSetDevice(99) == hipErrorInvalidDevice);
  std::thread([] { EXPECT(hipPeekAtLastError() == hipSuccess); }).join();
  CHECK(hipGetDevice(&device));
  std::printf("%d %s\n", version, hipGetErrorName(hipGetLastError()));
}

SCENARIO(threads_have_their_own_device) {
  CHECK(hipSetDevice(1));
  std::vector<std::thread> threads;
  for (int id = 0; id < 4; ++id) {
    threads.emplace_back([id] {
      int device;
      CHECK(hipGetDevice(&device));
      EXPECT(device == 0);
      CHECK(hipSetDevice(id % 2));
      int* number = device_zeros(1);
      for (int digit : {id + 1, 7}) append<<<1, 1, 0, hipStreamPerThread>>>(number, digit);
      CHECK(hipStreamSynchronize(hipStreamPerThread));
      EXPECT(fetch(number) == 10 * id + 17);
    });
  }
  for (auto& thread : threads) thread.join();
}

SCENARIO(streams_and_events) {
  int *number = device_zeros(1), *gate = pinned_zeros(1);
  hipStream_t blocking = new_stream(hipStreamDefault), other = new_stream();
  hipEvent_t start = recorded(blocking);
  await<<<1, 1, 0, blocking>>>(gate);
  append<<<1, 1, 0, blocking>>>(number, 1);
  append<<<1, 1>>>(number, 2);
  hipEvent_t middle = recorded(nullptr);
  CHECK(hipStreamWaitEvent(other, middle, 0));
  append<<<1, 1, 0, other>>>(number, 3);
  float milliseconds;
  FAILS(hipStreamQuery(other), hipErrorNotReady);
  FAILS(hipEventQuery(middle), hipErrorNotReady);
  FAILS(hipEventElapsedTime(&milliseconds, start, middle), hipErrorNotReady);
  __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
  CHECK(hipStreamSynchronize(other));
  EXPECT(fetch(number) == 123);
  CHECK(hipEventElapsedTime(&milliseconds, start, middle));
  EXPECT(milliseconds > 0);
  CHECK(hipStreamDestroy(other));
  FAILS(hipStreamSynchronize(other), hipErrorContextIsDestroyed);
}

SCENARIO(callbacks_and_values) {
  int *number = pinned_zeros(1), *words = pinned_zeros(2);
  hipStream_t first = new_stream(), second = new_stream();
  CHECK(hipStreamWaitValue32(second, words, 5, hipStreamWaitValueGte, 0xff));
  append<<<1, 1, 0, second>>>(number, 4);
  append<<<1, 1, 0, first>>>(number, 1);
  CHECK(hipStreamAddCallback(first, [](hipStream_t, hipError_t, void* it) { *(int*)it = *(int*)it * 10 + 2; }, number, 0));
  CHECK(hipStreamWriteValue32(first, words, 0x104, 0));
  append<<<1, 1, 0, first>>>(number, 3);
  CHECK(hipStreamWriteValue32(first, words, 6, 0));
  CHECK(hipStreamSynchronize(second));
  EXPECT(*number == 1234);
}

SCENARIO(shared_events) {
  int down[2], up[2], status;
  EXPECT(pipe(down) == 0 && pipe(up) == 0);
  struct { hipIpcEventHandle_t event; hipIpcMemHandle_t memory; } handles;
  hipEvent_t event;
  int* number;
  if (fork() == 0) {
    EXPECT(read(down[0], &handles, sizeof handles) == sizeof handles);
    CHECK(hipIpcOpenEventHandle(&event, handles.event));
    CHECK(hipIpcOpenMemHandle((void**)&number, handles.memory, hipIpcMemLazyEnablePeerAccess));
    CHECK(hipStreamWaitEvent(nullptr, event, 0));
    append<<<1, 1>>>(number, 2);
    EXPECT(write(up[1], "", 1) == 1);
    std::exit(fetch(number));
  }
  int* gate = pinned_zeros(1);
  number = device_zeros(1);
  CHECK(hipEventCreateWithFlags(&event, hipEventInterprocess | hipEventDisableTiming));
  CHECK(hipIpcGetEventHandle(&handles.event, event));
  CHECK(hipIpcGetMemHandle(&handles.memory, number));
  await<<<1, 1>>>(gate);
  append<<<1, 1>>>(number, 1);
  CHECK(hipEventRecord(event));
  EXPECT(write(down[1], &handles, sizeof handles) == sizeof handles && read(up[0], &status, 1) == 1);
  __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
  EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == 12);
}

SCENARIO(variables_are_per_device) {
  for (int device : {0, 1}) {
    CHECK(hipSetDevice(device));
    int *out = device_zeros(1), factor = 5 + device, now;
    CHECK(hipMemcpyToSymbol(HIP_SYMBOL(factors), &factor, sizeof factor, sizeof(int)));
    use_variables<<<1, 1>>>(out);
    EXPECT(fetch(out) == 41 * factor);
    CHECK(hipMemcpyFromSymbol(&now, HIP_SYMBOL(counter), sizeof now));
    EXPECT(now == 41);
  }
}

SCENARIO(launch_shapes) {
  int* out = device_zeros(2);
  geometry<<<dim3(2, 3, 2), 70, 70 * sizeof(int)>>>((unsigned*)out);
  EXPECT(fetch(out) == 6 * 100 + 4 * 30 + 6 * 1 + 12 * 3 * 70);
  bounded<<<1, 64>>>(out + 1);
  bounded<<<1, 65>>>(out + 1);
  EXPECT(hipGetLastError() != hipSuccess);
  geometry<<<1, 1025>>>(nullptr);
  EXPECT(hipGetLastError() == hipErrorInvalidConfiguration);
  geometry<<<1, 1, 1 << 20>>>(nullptr);
  EXPECT(hipGetLastError() != hipSuccess);
  EXPECT(fetch(out + 1) == 64);
}

SCENARIO(cooperative_launch) {
  int blocks, *values = device_zeros(8), *out = device_zeros(8);
  void* args[] = {&values, &out};
  CHECK(hipLaunchCooperativeKernel((void*)rotate, 8, 1, args, 0, nullptr));
  for (int at = 0; at < 8; ++at) EXPECT(fetch(out + at) == (at + 1) % 8 + 1);
  // A compute unit holds 32 waves, and 64 KiB of shared memory.
  CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, geometry, 256, 0));
  EXPECT(blocks == 8);
  CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, geometry, 256, 20000));
  EXPECT(blocks == 3);
  FAILS(hipLaunchCooperativeKernel((void*)rotate, 1 << 16, 1, args, 0, nullptr), hipErrorCooperativeLaunchTooLarge);
}

SCENARIO(configured_launch) {
  struct Attribute { int id, padding, value[16]; } cooperative{2, 0, {1}};
  struct { dim3 grid, block; size_t shared; hipStream_t stream; Attribute* attributes; unsigned count; } shape{8, 1, 0, nullptr, &cooperative, 1};
  // Debian's headers and library predate the call.
  auto launch = (hipError_t(*)(void*, void*, void**))dlsym(dlopen("libamdhip64.so.7", RTLD_NOW), "hipLaunchKernelExC");
  int *values = device_zeros(8), *out = device_zeros(8);
  void* args[] = {&values, &out};
  CHECK(launch(&shape, (void*)rotate, args));
  EXPECT(fetch(out + 7) == 1);
  shape.grid = 1 << 16;
  FAILS(launch(&shape, (void*)rotate, args), hipErrorCooperativeLaunchTooLarge);
}

SCENARIO(modules) {
  hipModule_t module;
  hipFunction_t function;
  CHECK(hipModuleLoad(&module, std::getenv("MODULE")));
  FAILS(hipModuleGetFunction(&function, module, "absent"), hipErrorNotFound);
  CHECK(hipModuleGetFunction(&function, module, "append"));
  struct { int* number; int digit; } packed{device_zeros(1), 4};
  size_t size = sizeof packed;
  void* listed[] = {&packed.number, &packed.digit};
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  CHECK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, listed, nullptr));
  packed.digit = 2;
  CHECK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
  EXPECT(fetch(packed.number) == 42);
  void* variable;
  CHECK(hipModuleGetGlobal(&variable, &size, module, "total"));
  EXPECT(size == sizeof(int) && fetch((int*)variable) == 106);
  CHECK(hipModuleUnload(module));
  FAILS(hipModuleLoad(&module, "/nonexistent"), hipErrorFileNotFound);
}

SCENARIO(captured_graph) {
  int* number = device_zeros(1);
  hipStream_t origin = new_stream(), side = new_stream();
  hipGraph_t graph;
  hipGraphExec_t instance;
  CHECK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  append<<<1, 1, 0, origin>>>(number, 1);
  CHECK(hipStreamWaitEvent(side, recorded(origin), 0));
  append<<<1, 1, 0, side>>>(number, 2);
  CHECK(hipStreamWaitEvent(origin, recorded(side), 0));
  CHECK(hipStreamEndCapture(origin, &graph));
  EXPECT(fetch(number) == 0);
  CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  CHECK(hipGraphLaunch(instance, origin));

  // The captured arguments can be read back, changed, and given to the instance.
  hipGraphNode_t nodes[3];
  size_t count = 3;
  hipKernelNodeParams parameters;
  CHECK(hipGraphGetNodes(graph, nodes, &count));
  CHECK(hipGraphKernelNodeGetParams(nodes[1], &parameters));
  EXPECT(count == 2 && *(int*)parameters.kernelParams[1] == 2);
  *(int*)parameters.kernelParams[1] = 7;
  CHECK(hipGraphExecKernelNodeSetParams(instance, nodes[1], &parameters));
  CHECK(hipGraphLaunch(instance, origin));
  CHECK(hipStreamSynchronize(origin));
  EXPECT(fetch(number) == 1217);

  CHECK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  FAILS(hipStreamSynchronize(origin), hipErrorStreamCaptureUnsupported);
  FAILS(hipStreamEndCapture(origin, &graph), hipErrorStreamCaptureInvalidated);
}

SCENARIO(built_graph) {
  int *number = pinned_zeros(1), digit = 1;
  void* args[] = {&number, &digit};
  hipKernelNodeParams kernel{dim3(1), nullptr, (void*)append, dim3(1), args, 0};
  hipHostNodeParams host{[](void* it) { *(int*)it = *(int*)it * 10 + 2; }, number};
  hipGraph_t inner, outer, other;
  hipGraphNode_t first, second, child, last, culprit;
  hipGraphNodeType type;
  hipGraphExec_t instance;
  hipGraphExecUpdateResult result;
  CHECK(hipGraphCreate(&inner, 0));
  CHECK(hipGraphAddHostNode(&second, inner, nullptr, 0, &host));
  CHECK(hipGraphAddKernelNode(&first, inner, nullptr, 0, &kernel));
  CHECK(hipGraphAddDependencies(inner, &first, &second, 1));
  FAILS(hipGraphAddDependencies(inner, &first, &second, 1), hipErrorInvalidValue);
  CHECK(hipGraphNodeGetType(second, &type));
  EXPECT(type == hipGraphNodeTypeHost);
  CHECK(hipGraphCreate(&outer, 0));
  CHECK(hipGraphAddChildGraphNode(&child, outer, nullptr, 0, inner));
  digit = 3;
  CHECK(hipGraphAddKernelNode(&last, outer, &child, 1, &kernel));
  CHECK(hipGraphInstantiate(&instance, outer, nullptr, nullptr, 0));
  CHECK(hipGraphLaunch(instance, nullptr));

  CHECK(hipGraphClone(&other, outer));
  CHECK(hipGraphDestroy(outer));
  FAILS(hipGraphExecUpdate(instance, inner, &culprit, &result), hipErrorGraphExecUpdateFailure);
  EXPECT(result != hipGraphExecUpdateSuccess);
  size_t count = 1;
  CHECK(hipGraphGetEdges(other, &child, &last, &count));
  digit = 4;
  CHECK(hipGraphKernelNodeSetParams(last, &kernel));
  CHECK(hipGraphExecUpdate(instance, other, &culprit, &result));
  CHECK(hipGraphLaunch(instance, nullptr));
  CHECK(hipDeviceSynchronize());
  EXPECT(*number == 123124);
}

SCENARIO(launch_once) {
  append<<<1, 1>>>(device_zeros(1), 1);
  std::puts(hipGetErrorName(hipGetLastError()));
}

static void trap_with_core_limit(rlim_t bytes) {
  rlimit limit{bytes, bytes};
  EXPECT(setrlimit(RLIMIT_CORE, &limit) == 0);
  trap<<<1, 1>>>();
  std::puts(hipGetErrorName(hipDeviceSynchronize()));
  std::exit(4);
}

SCENARIO(trapping_kernel) { trap_with_core_limit(0); }

// Linux writes no dump under a limit of one byte.
SCENARIO(trapping_kernel_with_core_dumps) { trap_with_core_limit(1); }
