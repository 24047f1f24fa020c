// The calls that only libamdhip64.so.7 has, other than those of graphs, and constructors of device variables.
#include <unistd.h>

#include "later.h"

SCENARIO(devices) {
  char properties[1472];
  CHECK(hipGetDevicePropertiesR0000(properties, 0));
  EXPECT(!std::strncmp(properties + 396, "gfx942", 6));
  GIVES(int, hipChooseDeviceR0000(&got, properties), 0);
  CHECK(hipGetDevicePropertiesR0600(properties, 0));
  EXPECT(!std::strncmp(properties + 1160, "gfx942", 6));
  GIVES(int, hipChooseDeviceR0600(&got, properties), 0);
  CHECK(hipDeviceSetLimit(0, 4096));
  GIVES(size_t, hipDeviceGetLimit(&got, hipLimit_t(0)), 4096);
  int absent = 9;
  FAILS(hipSetValidDevices(&absent, 1), hipErrorInvalidDevice);

  const char* text;
  CHECK(hipDrvGetErrorName(hipErrorInvalidValue, &text));
  EXPECT(!std::strcmp(text, "hipErrorInvalidValue"));
  CHECK(hipDrvGetErrorString(hipErrorInvalidValue, &text));
  EXPECT(!std::strcmp(text, "invalid argument"));
  hipError_t (*count)(int*);
  CHECK(hipGetProcAddress("hipGetDeviceCount", (void**)&count, 700, 0, nullptr));
  GIVES(int, count(&got), 2);
  GIVES(void*, hipGetDriverEntryPoint("hipGetDeviceCount", &got, 0, nullptr), (void*)count);
}

SCENARIO(streams) {
  CHECK(hipSetDevice(1));
  hipStream_t first = new_stream(), second;
  CHECK(hipStreamCreateWithPriority(&second, hipStreamNonBlocking, -1));
  GIVES(int, hipStreamGetDevice(first, &got), 1);
  Flags ids[2];
  CHECK(hipStreamGetId(first, &ids[0]));
  CHECK(hipStreamGetId(second, &ids[1]));
  EXPECT(ids[0] != ids[1]);
  int yield = 3, unknown = 5;
  CHECK(hipStreamSetAttribute(first, kSyncPolicy, &yield));
  FAILS(hipStreamSetAttribute(first, kSyncPolicy, &unknown), hipErrorInvalidValue);
  CHECK(hipStreamCopyAttributes(second, first));
  GIVES(int, hipStreamGetAttribute(second, kSyncPolicy, &got), yield);
  GIVES(int, hipStreamGetAttribute(second, kPriority, &got), -1);

  int* words = pinned_zeros(6);
  MemOp waiting[] = {{kWait32, words, 5, hipStreamWaitValueEq}, {kWrite64, words + 2, 6ull << 32}};
  MemOp writing[] = {{kWrite32, words, 5}, {kWait64, words + 2, 1, hipStreamWaitValueGte}, {kWrite32, words + 4, 7}};
  CHECK(hipStreamBatchMemOp(first, 2, waiting, 0));
  EXPECT(hipStreamQuery(first) == hipErrorNotReady);
  CHECK(hipStreamBatchMemOp(second, 3, writing, 0));
  EXPECT(fetch(words, 6) == (Ints{5, 0, 0, 6, 7, 0}));
}

SCENARIO(transfers) {
  hipStream_t stream = new_stream(hipStreamDefault);
  int *from = device_copy({1, 2, 3, 4}), *to = device_zeros(12);
  PeerCopy peer{{nullptr, {}, {from, 8, 8, 2}, 0}, {nullptr, {}, {to, 4, 4, 2}, 0}, {4, 2, 1}};
  CHECK(hipMemcpy3DPeer(&peer));
  peer.from.position.x = 4, peer.to.pointer.ptr = to + 2;
  CHECK(hipMemcpy3DPeerAsync(&peer, stream));
  BatchCopy rows{{1, from, 8, 2}, {1, to + 4, 4, 2}, {4, 2, 1}};
  GIVES(size_t, hipMemcpy3DBatchAsync(1, &rows, &got, 0, stream), SIZE_MAX);
  void *targets[] = {to + 6, to + 7}, *sources[] = {from + 3, from};
  size_t sizes[] = {4, 8};
  GIVES(size_t, hipMemcpyBatchAsync(targets, sources, sizes, 2, nullptr, nullptr, 0, &got, stream), SIZE_MAX);
  EXPECT(fetch(to, 9) == (Ints{1, 3, 2, 4, 1, 3, 4, 1, 2}));

  to = device_zeros(12);
  CHECK(hipMemsetD2D8(to, 24, 1, 1, 2));
  CHECK(hipMemsetD2D8Async(to + 1, 24, 2, 2, 2, stream));
  CHECK(hipMemsetD2D16(to + 2, 24, 0x103, 1, 2));
  CHECK(hipMemsetD2D16Async(to + 3, 24, 4, 2, 2, stream));
  CHECK(hipMemsetD2D32(to + 4, 24, 0x10005, 1, 2));
  CHECK(hipMemsetD2D32Async(to + 5, 24, 6, 1, 1, stream));
  EXPECT(fetch(to, 12) == (Ints{1, 0x202, 0x103, 0x40004, 0x10005, 6, 1, 0x202, 0x103, 0x40004, 0x10005, 0}));
}

SCENARIO(locations) {
  hipMemLocation there{hipMemLocationTypeDevice, 1};
  void* managed;
  CHECK(hipMallocManaged(&managed, 4096));
  CHECK(hipMemAdvise_v2(managed, 4096, hipMemAdviseSetPreferredLocation, there));
  GIVES(int, hipMemRangeGetAttribute(&got, 4, hipMemRangeAttributePreferredLocation, managed, 4096), 1);
  CHECK(hipMemPrefetchAsync_v2(managed, 4096, there, 0, nullptr));
  GIVES(int, hipMemRangeGetAttribute(&got, 4, hipMemRangeAttributeLastPrefetchLocation, managed, 4096), 1);

  unsigned waits = 1;
  CHECK(hipPointerSetAttribute(&waits, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, managed));
  GIVES(bool, hipPointerGetAttribute(&got, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, managed), true);

  hipMemPool_t first, pool;
  hipMemPoolProps wanted{hipMemAllocationTypePinned, hipMemHandleTypeNone, there};
  CHECK(hipDeviceGetDefaultMemPool(&first, 1));
  CHECK(hipMemPoolCreate(&pool, &wanted));
  CHECK(hipMemSetMemPool(&there, hipMemAllocationTypePinned, pool));
  GIVES(hipMemPool_t, hipMemGetMemPool(&got, &there, hipMemAllocationTypePinned), pool);
  GIVES(hipMemPool_t, hipMemGetDefaultMemPool(&got, &there, hipMemAllocationTypePinned), first);
}

SCENARIO(dma_buf) {
  int *memory = device_copy(Ints(1024, 8)), *view, descriptor;
  CHECK(hipMemGetHandleForAddressRange(&descriptor, memory, 4096, 1, 0));
  hipMemGenericAllocationHandle_t handle;
  hipMemAccessDesc grant{{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};
  CHECK(hipMemImportFromShareableHandle(&handle, (void*)(intptr_t)descriptor, hipMemHandleTypePosixFileDescriptor));
  CHECK(hipMemAddressReserve((void**)&view, 4096, 0, nullptr, 0));
  CHECK(hipMemMap(view, 4096, 0, handle, 0));
  CHECK(hipMemSetAccess(view, 4096, &grant, 1));
  EXPECT(fetch(view + 1023) == 8 && close(descriptor) == 0);
  FAILS(hipMemGetHandleForAddressRange(&descriptor, pinned_zeros(1024), 4096, 1, 0), hipErrorInvalidValue);
}

SCENARIO(functions) {
  int *number = device_zeros(1), digit = 1;
  void* arguments[] = {&number, &digit};
  hipModule_t module;
  hipFunction_t function, listed[2];
  CHECK(hipModuleLoadFatBinary(&module, module_image().data()));
  GIVES(unsigned, hipModuleGetFunctionCount(&got, module), 2);
  CHECK(hipModuleEnumerateFunctions(listed, 2, module));
  CHECK(hipModuleGetFunction(&function, module, "append"));
  EXPECT(std::count(listed, listed + 2, function) == 1);
  CHECK(hipModuleLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments));
  CHECK(hipGetFuncBySymbol(&function, (void*)append));
  digit = 2;
  LaunchConfig configuration{1, 1};
  CHECK(hipDrvLaunchKernelEx(&configuration, function, arguments, nullptr));
  digit = 3;
  FunctionLaunch launch{function, 1, 1, 0, new_stream(hipStreamDefault), arguments};
  CHECK(hipModuleLaunchCooperativeKernelMultiDevice(&launch, 1, 0));
  digit = 4;
  RuntimeLaunchConfig runtime_configuration{1, 1};
  CHECK(hipLaunchKernelExC(&runtime_configuration, (void*)append, arguments));
  EXPECT(fetch(number) == 1234);
  GIVES(size_t, hipOccupancyAvailableDynamicSMemPerBlock(&got, (void*)append, 4, 64), 16384);
}

SCENARIO(libraries) {
  auto image = module_image();
  Handle library, other;
  hipFunction_t kernel, listed[2];
  hipModule_t module;
  CHECK(hipLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  GIVES(unsigned, hipLibraryGetKernelCount(&got, library), 2);
  CHECK(hipLibraryGetKernel(&kernel, library, "append"));
  FAILS(hipLibraryGetKernel(listed, library, "absent"), hipErrorNotFound);
  CHECK(hipLibraryEnumerateKernels(listed, 2, library));
  EXPECT(std::count(listed, listed + 2, kernel) == 1);
  GIVES(Handle, hipKernelGetLibrary(&got, kernel), library);
  const char* name;
  size_t size;
  CHECK(hipKernelGetName(&name, kernel));
  GIVES(size_t, hipKernelGetParamInfo(kernel, 1, &got, &size), 8);
  EXPECT(!std::strcmp(name, "append") && size == 4);
  GIVES(int, hipKernelGetAttribute(&got, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel, 0), 1024);
  FAILS(hipKernelSetAttribute(HIP_FUNC_ATTRIBUTE_NUM_REGS, 8, kernel, 0), hipErrorInvalidValue);
  CHECK(hipLibraryGetModule(&module, library));
  GIVES(hipFunction_t, hipModuleGetFunction(&got, module, "append"), kernel);
  CHECK(hipLibraryUnload(library));
  FAILS(hipKernelGetName(&name, kernel), hipErrorInvalidHandle);

  int *total, *shared_total;
  CHECK(hipLibraryLoadFromFile(&other, std::getenv("MODULE"), nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(hipLibraryGetKernel(&kernel, other, "count"));
  CHECK(hipKernelGetFunction(listed, kernel));
  CHECK(hipModuleLaunchKernel(listed[0], 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  GIVES(size_t, hipLibraryGetGlobal(&total, &got, other, "total"), 4);
  CHECK(hipLibraryGetManaged(&shared_total, nullptr, other, "shared_total"));
  EXPECT(fetch(total) == 101 && *shared_total == 8);
}

SCENARIO(constructors) {
  hipModule_t module;
  int *constructed, value;
  CHECK(hipModuleLoadData(&module, module_image().data()));
  CHECK(hipModuleGetGlobal((void**)&constructed, nullptr, module, "constructed"));
  CHECK(hipMemcpyWithStream(&value, constructed, 4, hipMemcpyDeviceToHost, new_stream()));
  EXPECT(value == 142);
}

SCENARIO(pool_limit) {
  hipMemPoolProps properties{hipMemAllocationTypePinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice, 0}};
  size_t max_size = 4096, zero = 0;
  // HIP 5 reserves the bytes of `maxSize`.
  std::memcpy(properties.reserved, &max_size, sizeof max_size);
  hipMemPool_t pool;
  void* memory;
  CHECK(hipMemPoolCreate(&pool, &properties));
  CHECK(hipMallocFromPoolAsync(&memory, max_size, pool, nullptr));
  CHECK(hipFreeAsync(memory, nullptr));
  CHECK(hipStreamSynchronize(nullptr));
  FAILS(hipMallocFromPoolAsync(&memory, 1, pool, nullptr), hipErrorOutOfMemory);
  CHECK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReservedMemHigh, &zero));
  CHECK(hipMallocFromPoolAsync(&memory, max_size, pool, nullptr));
}
