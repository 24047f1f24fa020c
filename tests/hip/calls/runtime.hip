// The calls for devices, contexts, streams, memory and launches that libamdhip64.so.5 has.
#include <hip/hip_ext.h>

#include "harness.h"

__device__ int table[4];

SCENARIO(device_queries) {
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, 1));
  char text[64];
  int major, minor;
  GIVES(int, hipDriverGetVersion(&got), HIP_VERSION / 100000 * 100000 + got % 100000);
  GIVES(hipDevice_t, hipDeviceGet(&got, 1), 1);
  GIVES(size_t, hipDeviceTotalMem(&got, 1), size_t(192) << 30);
  GIVES(int, hipChooseDevice(&got, &properties), 0);
  CHECK(hipDeviceGetName(text, sizeof text, 1));
  EXPECT(!std::strcmp(text, "AMD Instinct MI300X"));
  CHECK(hipDeviceComputeCapability(&major, &minor, 1));
  EXPECT(major == 9 && minor == 4);
  CHECK(hipDeviceGetPCIBusId(text, sizeof text, 1));
  GIVES(int, hipDeviceGetByPCIBusId(&got, text), 1);
  hipUUID ids[2];
  for (int device : {0, 1}) CHECK(hipDeviceGetUuid(&ids[device], device));
  EXPECT(std::memcmp(&ids[0], &ids[1], sizeof(hipUUID)));
  GIVES(int, hipDeviceCanAccessPeer(&got, 0, 1), 1);
  GIVES(int, hipDeviceCanAccessPeer(&got, 1, 1), 0);
  GIVES(int, hipDeviceGetP2PAttribute(&got, hipDevP2PAttrAccessSupported, 0, 1), 1);
  GIVES(int, hipDeviceGetAttribute(&got, hipDeviceAttributePciBusId, 1), properties.pciBusID);
  GIVES(int, hipDeviceGetAttribute(&got, hipDeviceAttributeMaxGridDimY, 1), 65536);
  GIVES(int, hipDeviceGetAttribute(&got, hipDeviceAttributeMultiprocessorCount, 1), 304);
  GIVES(int, hipDeviceGetAttribute(&got, hipDeviceAttributeImageSupport, 1), 0);
  FAILS(hipDeviceGetAttribute(&major, hipDeviceAttributeTccDriver, 1), hipErrorInvalidValue);
}

SCENARIO(device_settings) {
  CHECK(hipSetDeviceFlags(hipDeviceScheduleYield));
  GIVES(unsigned, hipGetDeviceFlags(&got), hipDeviceScheduleYield);
  GIVES(size_t, hipDeviceGetLimit(&got, hipLimitMallocHeapSize), 8 << 20);
  // AMD's runtime takes these settings and keeps none.
  CHECK(hipDeviceSetCacheConfig(hipFuncCachePreferL1));
  GIVES(hipFuncCache_t, hipDeviceGetCacheConfig(&got), hipFuncCachePreferNone);
  CHECK(hipDeviceSetSharedMemConfig(hipSharedMemBankSizeEightByte));
  GIVES(hipSharedMemConfig, hipDeviceGetSharedMemConfig(&got), hipSharedMemBankSizeFourByte);
  FAILS(hipProfilerStart(), hipErrorNotSupported);
  FAILS(hipProfilerStop(), hipErrorNotSupported);
}

SCENARIO(contexts) {
  hipCtx_t first, second;
  CHECK(hipCtxCreate(&first, 0, 0));
  CHECK(hipDevicePrimaryCtxRetain(&second, 1));
  CHECK(hipCtxPushCurrent(second));
  GIVES(hipDevice_t, hipCtxGetDevice(&got), 1);
  GIVES(hipCtx_t, hipCtxPopCurrent(&got), second);
  CHECK(hipCtxSetCurrent(first));
  GIVES(hipCtx_t, hipCtxGetCurrent(&got), first);
  GIVES(hipSharedMemConfig, hipCtxGetSharedMemConfig(&got), hipSharedMemBankSizeFourByte);
  CHECK(hipCtxEnablePeerAccess(second, 0));
  CHECK(hipCtxDisablePeerAccess(second));
  FAILS(hipDeviceDisablePeerAccess(1), hipErrorPeerAccessNotEnabled);
  CHECK(hipCtxDestroy(first));
  FAILS(hipCtxPopCurrent(nullptr), hipErrorInvalidContext);
  unsigned flags;
  int active;
  GIVES(unsigned, hipDevicePrimaryCtxGetState(1, &got, &active), 0);
  FAILS(hipDevicePrimaryCtxSetFlags(1, 0), hipErrorContextAlreadyInUse);
  FAILS(hipDevicePrimaryCtxReset(9), hipErrorInvalidDevice);
  FAILS(hipDevicePrimaryCtxRelease(9), hipErrorInvalidDevice);
  hipFuncCache_t cache;
  for (hipError_t status : {hipCtxSynchronize(), hipCtxGetFlags(&flags), hipCtxGetApiVersion(first, &active),
                            hipCtxGetCacheConfig(&cache), hipCtxSetCacheConfig(hipFuncCachePreferL1),
                            hipCtxSetSharedMemConfig(hipSharedMemBankSizeDefault)}) {
    EXPECT(status == hipErrorNotSupported);
  }
  EXPECT(hipApiName(0) == nullptr);
}

SCENARIO(streams) {
  int least, greatest;
  hipStream_t stream, masked;
  CHECK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  CHECK(hipSetDevice(1));
  CHECK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, greatest - 5));
  GIVES(int, hipStreamGetPriority(stream, &got), greatest);
  GIVES(unsigned, hipStreamGetFlags(stream, &got), hipStreamNonBlocking);
  EXPECT(hipGetStreamDeviceId(stream) == 1 && greatest < least);
  uint32_t mask[10] = {0xf0}, back[10];
  CHECK(hipExtStreamCreateWithCUMask(&masked, 10, mask));
  CHECK(hipExtStreamGetCUMask(masked, 10, back));
  EXPECT(std::equal(mask, mask + 10, back));

  auto word = (uint64_t*)pinned_zeros(2);
  static bool called;
  CHECK(hipStreamWaitValue64(stream, word, 1ull << 40, hipStreamWaitValueEq));
  CHECK(hipLaunchHostFunc(stream, [](void*) { called = true; }, nullptr));
  EXPECT(hipStreamQuery(stream) == hipErrorNotReady && !called);
  CHECK(hipStreamWriteValue64(masked, word, 1ull << 40, 0));
  CHECK(hipStreamSynchronize(stream));
  EXPECT(called);
}

SCENARIO(allocations) {
  void *a, *b, *c;
  size_t pitch;
  CHECK(hipHostAlloc(&a, 100, hipHostMallocMapped));
  GIVES(unsigned, hipHostGetFlags(&got, a), hipHostMallocMapped);
  CHECK(hipMallocHost(&b, 200));
  CHECK(hipMemAllocHost(&c, 300));
  GIVES(size_t, hipMemPtrGetInfo(b, &got), 200);
  GIVES(unsigned, hipPointerGetAttribute(&got, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, c), hipMemoryTypeHost);
  CHECK(hipFreeHost(b));
  FAILS(hipMemPtrGetInfo(b, &pitch), hipErrorInvalidValue);
  CHECK(hipMallocPitch(&a, &pitch, 300, 3));
  GIVES(size_t, hipMemPtrGetInfo(a, &got), 3 * 512);
  GIVES(size_t, hipMemAllocPitch(&b, &got, 12, 2, 4), 256);
  hipPointer_attribute asked[] = {HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, HIP_POINTER_ATTRIBUTE_RANGE_SIZE};
  unsigned size;
  void* answers[] = {&c, &size};
  CHECK(hipDrvPointerGetAttributes(2, asked, answers, (char*)b + 9));
  EXPECT(c == b && size == 512);

  CHECK(hipMallocManaged(&a, 4096));
  CHECK(hipMemAdvise(a, 4096, hipMemAdviseSetReadMostly, 0));
  auto attribute = hipMemRangeAttributeReadMostly;
  size_t room = 4;
  CHECK(hipMemRangeGetAttributes(answers + 1, &room, &attribute, 1, a, 4096));
  EXPECT(size == 1);
  CHECK(hipStreamAttachMemAsync(new_stream(), a, 0, hipMemAttachSingle));
  FAILS(hipStreamAttachMemAsync(new_stream(), a, 8, hipMemAttachSingle), hipErrorInvalidValue);
}

SCENARIO(pools_and_mappings) {
  hipMemLocation here{hipMemLocationTypeDevice, 0}, there{hipMemLocationTypeDevice, 1};
  hipMemPoolProps wanted{hipMemAllocationTypePinned, hipMemHandleTypeNone, here};
  hipMemAccessDesc grant{there, hipMemAccessFlagsProtReadWrite};
  hipMemPool_t pool, first;
  CHECK(hipDeviceGetMemPool(&first, 0));
  CHECK(hipMemPoolCreate(&pool, &wanted));
  CHECK(hipDeviceSetMemPool(0, pool));
  GIVES(hipMemPool_t, hipDeviceGetMemPool(&got, 0), pool);
  GIVES(hipMemAccessFlags, hipMemPoolGetAccess(&got, pool, &there), hipMemAccessFlagsProtNone);
  CHECK(hipMemPoolSetAccess(pool, &grant, 1));
  GIVES(hipMemAccessFlags, hipMemPoolGetAccess(&got, pool, &there), hipMemAccessFlagsProtReadWrite);
  CHECK(hipMemPoolDestroy(pool));
  GIVES(hipMemPool_t, hipDeviceGetMemPool(&got, 0), first);

  hipMemAllocationProp properties{}, back{};
  properties.type = hipMemAllocationTypePinned;
  properties.location = here;
  hipMemGenericAllocationHandle_t handle;
  void* range;
  CHECK(hipMemCreate(&handle, 4096, &properties, 0));
  CHECK(hipMemAddressReserve(&range, 4096, 0, nullptr, 0));
  CHECK(hipMemMap(range, 4096, 0, handle, 0));
  CHECK(hipMemSetAccess(range, 4096, &grant, 1));
  GIVES(unsigned long long, hipMemGetAccess(&got, &there, range), hipMemAccessFlagsProtReadWrite);
  GIVES(hipMemGenericAllocationHandle_t, hipMemRetainAllocationHandle(&got, range), handle);
  CHECK(hipMemGetAllocationPropertiesFromHandle(&back, handle));
  EXPECT(back.type == properties.type && back.location.type == here.type);
}

SCENARIO(copies) {
  hipStream_t stream = new_stream(hipStreamDefault);
  int *a = device_zeros(4), *b = device_zeros(4), host[] = {1, 2, 3, 4}, back[4];
  CHECK(hipMemcpyHtoD(a, host, 8));
  CHECK(hipMemcpyHtoDAsync(a + 2, host + 2, 8, stream));
  CHECK(hipMemcpyDtoD(b, a + 2, 8));
  CHECK(hipMemcpyDtoDAsync(b + 2, a, 8, stream));
  CHECK(hipMemcpyDtoH(back, b, 4));
  CHECK(hipMemcpyDtoHAsync(back + 1, b + 1, 4, stream));
  CHECK(hipMemcpyWithStream(back + 2, b + 2, 8, hipMemcpyDeviceToHost, stream));
  EXPECT(Ints(back, back + 4) == (Ints{3, 4, 1, 2}));

  GIVES(size_t, hipGetSymbolSize(&got, HIP_SYMBOL(table)), 16);
  CHECK(hipMemcpyToSymbolAsync(HIP_SYMBOL(table), host, 8, 4, hipMemcpyHostToDevice, stream));
  CHECK(hipMemcpyFromSymbolAsync(back, HIP_SYMBOL(table), 16, 0, hipMemcpyDeviceToHost, stream));
  EXPECT(Ints(back, back + 4) == (Ints{0, 1, 2, 0}));
}

// Each takes the first column of a 2 x 2 matrix.
SCENARIO(copies_of_rows) {
  hipStream_t stream = new_stream(hipStreamDefault);
  int *from = device_copy({1, 2, 3, 4}), *to = device_zeros(12);
  CHECK(hipMemcpy2DAsync(to, 4, from, 8, 4, 2, hipMemcpyDeviceToDevice, stream));
  hip_Memcpy2D rows{0, 0, hipMemoryTypeDevice, nullptr, from, nullptr, 8, 8, 0, hipMemoryTypeDevice, nullptr, to, nullptr, 0, 4, 2};
  rows.dstPitch = 4;
  CHECK(hipMemcpyParam2D(&rows));
  rows.dstXInBytes = 16;
  CHECK(hipMemcpyParam2DAsync(&rows, stream));
  rows.dstXInBytes = 24;
  CHECK(hipDrvMemcpy2DUnaligned(&rows));
  hipMemcpy3DParms box{nullptr, {}, {from, 8, 8, 2}, nullptr, {}, {to + 8, 4, 4, 2}, {4, 2, 1}, hipMemcpyDeviceToDevice};
  CHECK(hipMemcpy3DAsync(&box, stream));
  HIP_MEMCPY3D driver{};
  driver.srcMemoryType = driver.dstMemoryType = hipMemoryTypeDevice;
  driver.srcDevice = from, driver.srcPitch = 8, driver.dstDevice = to + 10;
  driver.WidthInBytes = 4, driver.Height = 2, driver.Depth = 1;
  CHECK(hipDrvMemcpy3DAsync(&driver, stream));
  EXPECT(fetch(to, 12) == (Ints{1, 3, 1, 3, 1, 3, 1, 3, 1, 3, 1, 3}));
}

SCENARIO(fills) {
  hipStream_t stream = new_stream(hipStreamDefault);
  int* to = device_zeros(8);
  CHECK(hipMemsetD8(to, 1, 2));
  CHECK(hipMemsetD8Async(to + 1, 2, 1, stream));
  CHECK(hipMemsetD16Async(to + 2, 0x304, 2, stream));
  CHECK(hipMemsetD32Async(to + 3, 5, 1, stream));
  CHECK(hipMemset3DAsync({to + 4, 8, 8, 1}, 6, {1, 1, 2}, stream));
  EXPECT(fetch(to, 8) == (Ints{0x101, 2, 0x3040304, 5, 6, 0, 6, 0}));
}

SCENARIO(launches) {
  int *number = device_zeros(1), digit;
  void* arguments[] = {&number, &digit};
  hipModule_t module;
  hipFunction_t function;
  CHECK(hipModuleLoadDataEx(&module, module_image().data(), 0, nullptr, nullptr));
  CHECK(hipModuleGetFunction(&function, module, "append"));
  EXPECT(!std::strcmp(hipKernelNameRef(function), "append") && !std::strcmp(hipKernelNameRefByPtr((void*)append, nullptr), "append"));
  digit = 1;
  CHECK(hipExtLaunchKernel((void*)append, 1, 1, arguments, 0, nullptr, nullptr, nullptr, 0));
  digit = 2;
  CHECK(hipExtModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  digit = 3;
  CHECK(hipHccModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  digit = 4;
  CHECK(hipConfigureCall(1, 1));
  CHECK(hipSetupArgument(&number, 8, 0));
  CHECK(hipSetupArgument(&digit, 4, 8));
  CHECK(hipLaunchByPtr((void*)append));
  digit = 5;
  hipLaunchParams launch{(void*)append, 1, 1, arguments, 0, new_stream(hipStreamDefault)};
  CHECK(hipExtLaunchMultiKernelMultiDevice(&launch, 1, 0));
  CHECK(hipLaunchCooperativeKernelMultiDevice(&launch, 1, 0));
  EXPECT(fetch(number) == 123455);

  hipFuncAttributes attributes;
  CHECK(hipFuncGetAttributes(&attributes, (void*)append));
  EXPECT(attributes.maxThreadsPerBlock == 1024 && attributes.maxDynamicSharedSizeBytes == 65536);
  GIVES(int, hipFuncGetAttribute(&got, HIP_FUNC_ATTRIBUTE_BINARY_VERSION, function), 94);
  CHECK(hipFuncSetAttribute((void*)append, hipFuncAttributeMaxDynamicSharedMemorySize, 65536));
  FAILS(hipFuncSetAttribute((void*)append, hipFuncAttributeMaxDynamicSharedMemorySize, 65537), hipErrorInvalidValue);
  FAILS(hipFuncSetCacheConfig((void*)append, hipFuncCache_t(4)), hipErrorInvalidValue);
  FAILS(hipFuncSetSharedMemConfig(nullptr, hipSharedMemBankSizeDefault), hipErrorInvalidDeviceFunction);

  // A compute unit holds 32 waves and 64 KiB.
  int blocks;
  GIVES(int, hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&got, (void*)append, 256, 0, 0), 8);
  GIVES(int, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&got, function, 64, 20000), 3);
  GIVES(int, hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&got, function, 1024, 0, 0), 2);
  GIVES(int, hipOccupancyMaxPotentialBlockSize(&blocks, &got, (void*)append, 0, 0), 1024);
  GIVES(int, hipModuleOccupancyMaxPotentialBlockSize(&got, &blocks, function, 0, 256), 8 * 304);
  GIVES(int, hipModuleOccupancyMaxPotentialBlockSizeWithFlags(&got, &blocks, function, 40000, 0, 0), 304);
}
