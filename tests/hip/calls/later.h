// What releases after the installed headers' have added, as ROCm 7.2's headers and AMD's bindings for 10.0 declare it.
#pragma once

#include "harness.h"

using Handle = void*;
using Flags = unsigned long long;
struct Attribute { int id, padding; union { int value; char room[64]; }; };
struct LaunchConfig { dim3 grid, block; unsigned shared; hipStream_t stream; Attribute* attributes; unsigned count; };
struct RuntimeLaunchConfig { dim3 grid, block; size_t shared; hipStream_t stream; Attribute* attributes; unsigned count; };
struct FunctionLaunch { hipFunction_t function; dim3 grid, block; unsigned shared; hipStream_t stream; void** arguments; };
struct MemOp { int operation; void* address; uint64_t value; unsigned flags; char room[16]; };
struct BatchNode { hipCtx_t context; unsigned count; MemOp* operations; unsigned flags; };
struct AllocNode { hipMemPoolProps pool; void* grants; size_t count, bytes; void* address; };
struct NodeParams { int type, reserved[3]; union { hipHostNodeParams host; long long room[30]; }; };
struct InstantiateParams { hipGraphNode_t error; Flags flags; int result; hipStream_t stream; };
struct CopySide { size_t x, y, z, level; int type; const void *host, *device, *array; size_t pitch, height; };
struct DriverCopy { CopySide from, to; size_t width, height, depth; };
struct PeerSide { hipArray_t array; hipPos position; hipPitchedPtr pointer; int device; };
struct PeerCopy { PeerSide from, to; hipExtent extent; };
struct Operand { int type; void* address; size_t row, layer; hipMemLocation hint; };
struct BatchCopy { Operand from, to; hipExtent extent; int order; unsigned flags; };
struct AllocationProperties { int type, handles; hipMemLocation location; void* metadata; int flags; };
enum { kWait32 = 1, kWrite32 = 2, kWait64 = 4, kWrite64 = 5, kSyncPolicy = 3, kPriority = 8, kDeviceMemory = 2 };

#define NODE hipGraphNode_t*, hipGraph_t, const hipGraphNode_t*, size_t

extern "C" {
hipError_t hipChooseDeviceR0000(int*, const void*), hipChooseDeviceR0600(int*, const void*),
    hipGetDevicePropertiesR0000(void*, int), hipGetDevicePropertiesR0600(void*, int), hipSetValidDevices(int*, int),
    hipDeviceSetLimit(int, size_t), hipDrvGetErrorName(hipError_t, const char**),
    hipDrvGetErrorString(hipError_t, const char**), hipExtGetLastError(),
    hipGetProcAddress(const char*, void**, int, uint64_t, int*), hipGetDriverEntryPoint(const char*, void**, Flags, int*);

hipError_t hipStreamGetDevice(hipStream_t, int*), hipStreamGetId(hipStream_t, Flags*),
    hipStreamGetAttribute(hipStream_t, int, int*), hipStreamSetAttribute(hipStream_t, int, const int*),
    hipStreamCopyAttributes(hipStream_t, hipStream_t), hipStreamBatchMemOp(hipStream_t, unsigned, MemOp*, unsigned),
    hipEventRecordWithFlags(hipEvent_t, hipStream_t, unsigned),
    hipStreamBeginCaptureToGraph(hipStream_t, hipGraph_t, const hipGraphNode_t*, void*, size_t, hipStreamCaptureMode);

hipError_t hipMemAdvise_v2(const void*, size_t, hipMemoryAdvise, hipMemLocation),
    hipMemPrefetchAsync_v2(const void*, size_t, hipMemLocation, unsigned, hipStream_t),
    hipMemGetDefaultMemPool(hipMemPool_t*, hipMemLocation*, int), hipMemGetMemPool(hipMemPool_t*, hipMemLocation*, int),
    hipMemSetMemPool(hipMemLocation*, int, hipMemPool_t), hipMemGetHandleForAddressRange(void*, void*, size_t, int, Flags),
    hipPointerSetAttribute(const void*, hipPointer_attribute, void*),
    hipMemcpy3DPeer(PeerCopy*), hipMemcpy3DPeerAsync(PeerCopy*, hipStream_t),
    hipMemcpy3DBatchAsync(size_t, BatchCopy*, size_t*, Flags, hipStream_t),
    hipMemcpyBatchAsync(void**, void**, size_t*, size_t, void*, size_t*, size_t, size_t*, hipStream_t),
    hipMemsetD2D8(void*, size_t, unsigned char, size_t, size_t),
    hipMemsetD2D8Async(void*, size_t, unsigned char, size_t, size_t, hipStream_t),
    hipMemsetD2D16(void*, size_t, unsigned short, size_t, size_t),
    hipMemsetD2D16Async(void*, size_t, unsigned short, size_t, size_t, hipStream_t),
    hipMemsetD2D32(void*, size_t, unsigned, size_t, size_t),
    hipMemsetD2D32Async(void*, size_t, unsigned, size_t, size_t, hipStream_t);

hipError_t hipGetFuncBySymbol(hipFunction_t*, const void*), hipModuleLoadFatBinary(hipModule_t*, const void*),
    hipModuleGetFunctionCount(unsigned*, hipModule_t), hipModuleEnumerateFunctions(hipFunction_t*, unsigned, hipModule_t),
    hipModuleLaunchCooperativeKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                     hipStream_t, void**),
    hipModuleLaunchCooperativeKernelMultiDevice(FunctionLaunch*, unsigned, unsigned),
    hipLaunchKernelExC(const RuntimeLaunchConfig*, const void*, void**),
    hipDrvLaunchKernelEx(const LaunchConfig*, hipFunction_t, void**, void**),
    hipOccupancyAvailableDynamicSMemPerBlock(size_t*, const void*, int, int);

hipError_t hipLibraryLoadData(Handle*, const void*, void*, void**, unsigned, void*, void**, unsigned),
    hipLibraryLoadFromFile(Handle*, const char*, void*, void**, unsigned, void*, void**, unsigned), hipLibraryUnload(Handle),
    hipLibraryGetKernel(hipFunction_t*, Handle, const char*), hipLibraryGetKernelCount(unsigned*, Handle),
    hipLibraryEnumerateKernels(hipFunction_t*, unsigned, Handle), hipLibraryGetModule(hipModule_t*, Handle),
    hipLibraryGetGlobal(int**, size_t*, Handle, const char*), hipLibraryGetManaged(int**, size_t*, Handle, const char*),
    hipKernelGetLibrary(Handle*, hipFunction_t), hipKernelGetName(const char**, hipFunction_t),
    hipKernelGetFunction(hipFunction_t*, hipFunction_t), hipKernelGetParamInfo(hipFunction_t, size_t, size_t*, size_t*),
    hipKernelGetAttribute(int*, hipFunction_attribute, hipFunction_t, int),
    hipKernelSetAttribute(hipFunction_attribute, int, hipFunction_t, int);

hipError_t hipLinkCreate(unsigned, int*, void**, Handle*), hipLinkDestroy(Handle), hipLinkComplete(Handle, void**, size_t*),
    hipLinkAddData(Handle, int, void*, size_t, const char*, unsigned, int*, void**),
    hipLinkAddFile(Handle, int, const char*, unsigned, int*, void**);

hipError_t hipGraphAddNode(NODE, NodeParams*), hipGraphNodeSetParams(hipGraphNode_t, NodeParams*),
    hipGraphExecNodeSetParams(hipGraphExec_t, hipGraphNode_t, NodeParams*), hipGraphAddBatchMemOpNode(NODE, BatchNode*),
    hipGraphBatchMemOpNodeGetParams(hipGraphNode_t, BatchNode*), hipGraphBatchMemOpNodeSetParams(hipGraphNode_t, BatchNode*),
    hipGraphExecBatchMemOpNodeSetParams(hipGraphExec_t, hipGraphNode_t, BatchNode*),
    hipGraphAddMemAllocNode(NODE, AllocNode*), hipGraphMemAllocNodeGetParams(hipGraphNode_t, AllocNode*),
    hipGraphAddMemFreeNode(NODE, void*), hipDrvGraphAddMemFreeNode(NODE, void*),
    hipGraphMemFreeNodeGetParams(hipGraphNode_t, void**), hipDeviceGetGraphMemAttribute(int, int, size_t*),
    hipDeviceSetGraphMemAttribute(int, int, size_t*), hipDeviceGraphMemTrim(int),
    hipDrvGraphAddMemcpyNode(NODE, DriverCopy*, hipCtx_t), hipDrvGraphMemcpyNodeGetParams(hipGraphNode_t, DriverCopy*),
    hipDrvGraphMemcpyNodeSetParams(hipGraphNode_t, DriverCopy*),
    hipDrvGraphExecMemcpyNodeSetParams(hipGraphExec_t, hipGraphNode_t, DriverCopy*, hipCtx_t),
    hipDrvGraphAddMemsetNode(NODE, hipMemsetParams*, hipCtx_t),
    hipDrvGraphExecMemsetNodeSetParams(hipGraphExec_t, hipGraphNode_t, hipMemsetParams*, hipCtx_t),
    hipGraphDebugDotPrint(hipGraph_t, const char*, unsigned), hipGraphExecGetFlags(hipGraphExec_t, Flags*),
    hipGraphInstantiateWithParams(hipGraphExec_t*, hipGraph_t, InstantiateParams*), hipGraphUpload(hipGraphExec_t, hipStream_t),
    hipGraphKernelNodeCopyAttributes(hipGraphNode_t, hipGraphNode_t),
    hipGraphNodeGetEnabled(hipGraphExec_t, hipGraphNode_t, unsigned*), hipGraphNodeSetEnabled(hipGraphExec_t, hipGraphNode_t, unsigned),
    hipUserObjectCreate(Handle*, void*, hipHostFn_t, unsigned, unsigned), hipUserObjectRetain(Handle, unsigned),
    hipUserObjectRelease(Handle, unsigned), hipGraphRetainUserObject(hipGraph_t, Handle, unsigned, unsigned),
    hipGraphReleaseUserObject(hipGraph_t, Handle, unsigned);
}
