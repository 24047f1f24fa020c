// Correct uses of the memory calls. Each scenario checks its own results.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <numeric>

#include "../../support/memory-scenarios.h"

__device__ int table[8];
__managed__ int managed_counter = 41;

__global__ void sum_table(int* sum) { atomicAdd(sum, table[threadIdx.x]); }
__global__ void bump_managed() { managed_counter++; }
__global__ void store_if_positive(const int* values, int* out) {
  if (values[threadIdx.x] > 0) out[threadIdx.x] = 1;
}

SCENARIO(pitched) {
  constexpr size_t kWidth = 10, kHeight = 6, kDepth = 4;
  hipPitchedPtr volume;
  CHECK(hipMalloc3D(&volume, {kWidth, kHeight, kDepth}));
  EXPECT(volume.pitch >= kWidth && volume.ysize == kHeight);
  CHECK(hipMemset3D(volume, 0xee, {kWidth, kHeight, kDepth}));
  CHECK(hipMemset2D(volume.ptr, volume.pitch, 0xdd, 2, 3));

  unsigned char part[2][3][4], all[kDepth][kHeight][kWidth];
  std::iota(&part[0][0][0], &part[0][0][0] + sizeof(part), 0);
  hipMemcpy3DParms copy{};
  copy.srcPtr = {part, 4, 4, 3};
  copy.dstPtr = volume;
  copy.dstPos = {5, 2, 1};
  copy.extent = {4, 3, 2};
  copy.kind = hipMemcpyHostToDevice;
  CHECK(hipMemcpy3D(&copy));
  CHECK(hipMemcpy2D(all, kWidth, volume.ptr, volume.pitch, kWidth, kHeight * kDepth, hipMemcpyDeviceToHost));
  for (size_t z = 0; z < kDepth; z++)
    for (size_t y = 0; y < kHeight; y++)
      for (size_t x = 0; x < kWidth; x++) {
        int background = z == 0 && y < 3 && x < 2 ? 0xdd : 0xee;
        EXPECT(all[z][y][x] == (z - 1 < 2 && y - 2 < 3 && x - 5 < 4 ? part[z - 1][y - 2][x - 5] : background));
      }

  HIP_MEMCPY3D driver{};
  driver.srcMemoryType = hipMemoryTypeDevice;
  driver.srcDevice = volume.ptr;
  driver.srcPitch = volume.pitch;
  driver.srcHeight = kHeight;
  driver.srcXInBytes = 6, driver.srcY = 3, driver.srcZ = 2;
  driver.dstMemoryType = hipMemoryTypeHost;
  driver.dstHost = all;
  driver.WidthInBytes = driver.Height = driver.Depth = 1;
  CHECK(hipDrvMemcpy3D(&driver));
  EXPECT(all[0][0][0] == part[1][1][1]);
  EXPECT(hipMemcpy2D(all, 4, volume.ptr, volume.pitch, 5, 1, hipMemcpyDeviceToHost) == hipErrorInvalidPitchValue);
}

SCENARIO(fills) {
  int* values = device_memory(3);
  CHECK(hipMemsetD32(values, 0x11223344, 3));
  CHECK(hipMemsetD16(values + 1, 0xabcd, 3));
  CHECK(hipMemset(values, 0x1ff, 1));
  EXPECT(fetch(values) == 0x112233ff && fetch(values + 1) == int(0xabcdabcd) && fetch(values + 2) == 0x1122abcd);
}

SCENARIO(symbols) {
  int host[8] = {1, 2, 3, 4, 5, 6, 7, 8}, last = 100;
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(table), host, sizeof(host)));
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(table), &last, sizeof(last), 7 * sizeof(int)));
  int* sum = device_memory(1);
  CHECK(hipMemset(sum, 0, sizeof(int)));
  sum_table<<<1, 8>>>(sum);
  bump_managed<<<1, 1>>>();
  EXPECT(fetch(sum) == 128 && managed_counter == 42);
  CHECK(hipSetDevice(1));
  CHECK(hipMemcpyFromSymbol(&last, HIP_SYMBOL(table), sizeof(last)));
  EXPECT(last == 0);
}

SCENARIO(host_memory) {
  int *pinned, *managed, on_stack[2] = {30, 40};
  CHECK(hipHostMalloc(&pinned, sizeof(int)));
  CHECK(hipMallocManaged(&managed, sizeof(int)));
  CHECK(hipHostRegister(on_stack, sizeof(on_stack), 0));
  CHECK(hipHostRegister(on_stack + 1, sizeof(int), 0));
  CHECK(hipHostUnregister(on_stack));
  *pinned = 10, *managed = 20;
  CHECK(hipSetDevice(1));
  for (int* values : {pinned, managed, on_stack + 1}) add_one<<<1, 1>>>(values);
  CHECK(hipDeviceSynchronize());
  EXPECT(*pinned == 11 && *managed == 21 && on_stack[0] == 30 && on_stack[1] == 41);

  if (fork() == 0) _exit(on_stack[1] = 0);
  wait(nullptr);
  EXPECT(on_stack[1] == 41);
  CHECK(hipHostUnregister(on_stack + 1));
}

SCENARIO(pageable) {
  std::vector<int> values(64, 7);
  add_one<<<1, 64>>>(values.data());
  CHECK(hipDeviceSynchronize());
  EXPECT(values == std::vector<int>(64, 8));
}

SCENARIO(host_stores_to_device_memory) {
  int *values = device_memory(64), *out = device_memory(64);
  for (int i = 0; i < 64; i++) values[i] = 1;
  store_if_positive<<<1, 64>>>(values, out);
  CHECK(hipDeviceSynchronize());
  EXPECT(out[63] == 1);
}

SCENARIO(pointer_attributes) {
  CHECK(hipSetDevice(1));
  int *device = device_memory(100), *pinned, local;
  CHECK(hipHostMalloc(&pinned, 8, hipHostMallocMapped));
  CHECK(hipSetDevice(0));
  hipPointerAttribute_t attributes;
  CHECK(hipPointerGetAttributes(&attributes, device + 9));
  EXPECT(attributes.memoryType == hipMemoryTypeDevice && attributes.device == 1);
  EXPECT(attributes.devicePointer == device + 9 && !attributes.hostPointer);
  CHECK(hipPointerGetAttributes(&attributes, pinned));
  EXPECT(attributes.memoryType == hipMemoryTypeHost && attributes.allocationFlags == hipHostMallocMapped);
  EXPECT(hipPointerGetAttributes(&attributes, &local) == hipErrorInvalidValue);
  void* base;
  size_t bytes;
  CHECK(hipMemGetAddressRange(&base, &bytes, device + 99));
  EXPECT(base == device && bytes == 400);
}

SCENARIO(advice) {
  char* managed;
  CHECK(hipMallocManaged(&managed, 3 * kPage));
  auto attribute = [&](hipMemRangeAttribute which, size_t first, size_t pages) {
    int value;
    CHECK(hipMemRangeGetAttribute(&value, sizeof(value), which, managed + first * kPage, pages * kPage));
    return value;
  };
  CHECK(hipMemAdvise(managed, 3 * kPage, hipMemAdviseSetPreferredLocation, 1));
  CHECK(hipMemAdvise(managed + kPage, kPage, hipMemAdviseUnsetPreferredLocation, 1));
  EXPECT(attribute(hipMemRangeAttributePreferredLocation, 2, 1) == 1);
  EXPECT(attribute(hipMemRangeAttributePreferredLocation, 0, 3) == hipInvalidDeviceId);
  CHECK(hipMemPrefetchAsync(managed, 2 * kPage, hipCpuDeviceId));
  EXPECT(attribute(hipMemRangeAttributeLastPrefetchLocation, 0, 2) == hipCpuDeviceId);
}

SCENARIO(peers) {
  int* earlier = device_memory(1);
  CHECK(hipSetDevice(1));
  EXPECT(hipDeviceDisablePeerAccess(0) == hipErrorPeerAccessNotEnabled);
  CHECK(hipDeviceEnablePeerAccess(0, 0));
  EXPECT(hipDeviceEnablePeerAccess(0, 0) == hipErrorPeerAccessAlreadyEnabled);
  store<<<1, 1>>>(earlier, 0, 5);
  int* own = device_memory(1);
  CHECK(hipMemcpyPeer(own, 1, earlier, 0, sizeof(int)));
  EXPECT(fetch(own) == 5);
}

SCENARIO(virtual_memory) {
  constexpr size_t kBytes = size_t{4} << 40, kInts = kPage / sizeof(int);
  int* range = reserve(kBytes);
  int* last_page = range + kBytes / sizeof(int) - kInts;
  auto shared = new_handle(kPage), other = new_handle(kPage);
  map_page(range, shared), map_page(range + kInts, other), map_page(last_page, shared);
  CHECK(hipMemRelease(shared));
  CHECK(hipMemRelease(other));
  store<<<1, 2>>>(range, kInts - 1, 9);
  int across[2];
  CHECK(hipMemcpy(across, range + kInts - 1, sizeof(across), hipMemcpyDeviceToHost));
  EXPECT(across[0] == 9 && across[1] == 9);
  CHECK(hipMemUnmap(range, 2 * kPage));
  EXPECT(fetch(last_page + kInts - 1) == 9);
  CHECK(hipMemUnmap(last_page, kPage));
  CHECK(hipMemAddressFree(range, kBytes));
}

SCENARIO(uncached) {
  hipMemAllocationProp properties = properties_for(0);
  properties.type = hipMemAllocationType(0x40000000);
  size_t granularity;
  std::puts(hipGetErrorName(hipMemGetAllocationGranularity(&granularity, &properties, hipMemAllocationGranularityMinimum)));
}

static std::atomic<bool> gate_is_open;
static void hold(hipStream_t stream) {
  CHECK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void*) { while (!gate_is_open) usleep(1000); }, nullptr, 0));
}

SCENARIO(free_during_peer_copy) {
  int* remote = device_memory(1);
  store<<<1, 1>>>(remote, 0, 8);
  CHECK(hipDeviceSynchronize());
  CHECK(hipSetDevice(1));
  int* local = device_memory(1);
  CHECK(hipStreamAddCallback(nullptr, [](hipStream_t, hipError_t, void*) { usleep(50000); }, nullptr, 0));
  CHECK(hipMemcpyPeerAsync(local, 1, remote, 0, sizeof(int)));
  CHECK(hipFree(remote));
  EXPECT(fetch(local) == 8);
}

SCENARIO(pool_reuse) {
  hipMemPool_t pool;
  CHECK(hipDeviceGetDefaultMemPool(&pool, 0));
  auto reserved = [&] {
    uint64_t bytes;
    CHECK(hipMemPoolGetAttribute(pool, hipMemPoolAttrReservedMemCurrent, &bytes));
    return bytes;
  };
  auto take = [](size_t bytes, hipStream_t stream) {
    void* memory;
    CHECK(hipMallocAsync(&memory, bytes, stream));
    return memory;
  };
  hipStream_t first = new_stream(), unrelated = new_stream(), waiting = new_stream();
  hold(first);
  void* block = take(8000, first);
  CHECK(hipFreeAsync(block, first));
  EXPECT(take(10, first) == block);
  CHECK(hipFreeAsync(block, first));
  void* fresh = take(8000, unrelated);
  EXPECT(fresh != block);
  hipEvent_t freed;
  CHECK(hipEventCreate(&freed));
  CHECK(hipEventRecord(freed, first));
  CHECK(hipStreamWaitEvent(waiting, freed, 0));
  EXPECT(take(8000, waiting) == block);
  gate_is_open = true;

  uint64_t threshold = 8000;
  CHECK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  CHECK(hipFreeAsync(block, waiting));
  CHECK(hipFreeAsync(fresh, unrelated));
  EXPECT(reserved() == 16000);
  CHECK(hipDeviceSynchronize());
  EXPECT(reserved() == 8000);
  CHECK(hipMemPoolTrimTo(pool, 0));
  EXPECT(reserved() == 0);
}

SCENARIO(graph_memory) {
  size_t before, after, total;
  int *result, *scratch;
  CHECK(hipHostMalloc(&result, sizeof(int)));
  hipStream_t stream = new_stream();
  store<<<1, 1, 0, stream>>>(result, 0, 0);
  CHECK(hipStreamSynchronize(stream));
  CHECK(hipMemGetInfo(&before, &total));

  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipMallocAsync(reinterpret_cast<void**>(&scratch), 64 << 20, stream));
  CHECK(hipMemsetAsync(scratch, 0, 8, stream));
  CHECK(hipMemcpyAsync(scratch, result, sizeof(int), hipMemcpyHostToDevice, stream));
  add_one<<<1, 2, 0, stream>>>(scratch);
  CHECK(hipMemcpyAsync(result, scratch, sizeof(int), hipMemcpyDeviceToHost, stream));
  CHECK(hipFreeAsync(scratch, stream));
  hipGraph_t graph;
  hipGraphExec_t instance;
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  CHECK(hipGraphDestroy(graph));
  for (int launch = 0; launch < 3; launch++) CHECK(hipGraphLaunch(instance, stream));
  CHECK(hipStreamSynchronize(stream));
  EXPECT(*result == 3);
  CHECK(hipGraphExecDestroy(instance));
  CHECK(hipMemGetInfo(&after, &total));
  EXPECT(before - after < 1 << 20);
  CHECK(hipHostFree(result));
}

SCENARIO(graph_nodes) {
  int *values = device_memory(4), host[4];
  hipGraph_t graph;
  hipGraphNode_t fill, copy;
  CHECK(hipGraphCreate(&graph, 0));
  hipMemsetParams parameters{}, read_back;
  parameters.dst = values, parameters.elementSize = 4, parameters.width = 4, parameters.height = 1, parameters.value = 6;
  CHECK(hipGraphAddMemsetNode(&fill, graph, nullptr, 0, &parameters));
  CHECK(hipGraphAddMemcpyNode1D(&copy, graph, &fill, 1, host, values, sizeof(host), hipMemcpyDeviceToHost));
  CHECK(hipGraphMemsetNodeGetParams(fill, &read_back));
  EXPECT(read_back.value == 6 && read_back.width == 4 && read_back.dst == values);
  hipGraphExec_t instance;
  CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  parameters.value = 7;
  CHECK(hipGraphExecMemsetNodeSetParams(instance, fill, &parameters));
  CHECK(hipGraphLaunch(instance, nullptr));
  CHECK(hipDeviceSynchronize());
  EXPECT(host[0] == 7 && host[3] == 7);
}

SCENARIO(large_buffer) {
  constexpr long long kCount = (6ll << 30) / sizeof(int);
  int* values = device_memory(kCount);
  store<<<1, 64>>>(values, kCount - 64, 3);
  store<<<1, 64>>>(values, 0, 4);
  EXPECT(fetch(values + kCount - 1) == 3 && values[kCount - 1] == 3 && fetch(values) == 4);
  // The file behind the buffer, whose blocks are all the RAM that device memory takes.
  std::string command = "stat -Lc '%b %B' $(find /proc/" + std::to_string(getpid()) + "/fd -lname '/memfd:hipsan (*')";
  EXPECT(std::system(command.c_str()) == 0);
}

SCENARIO(many_allocations) {
  std::vector<int*> all(70000);
  for (int*& memory : all) memory = device_memory(1);
  // More than Linux allows a process mappings.
  for (size_t at = 0; at < all.size(); at += 40) *all[at] = at;
  for (size_t at : {0, 40000, 69960}) {
    add_one<<<1, 1>>>(all[at]);
    EXPECT(fetch(all[at]) == at + 1 && *all[at] == at + 1);
  }
  store<<<1, 1>>>(all.back(), 1, 0);
  CHECK(hipDeviceSynchronize());
}
