// The calls that build, change and ask about graphs.
#include <unistd.h>

#include "later.h"

__device__ int cell;

struct Graph {
  hipGraph_t graph;
  hipGraphExec_t instance = nullptr;
  hipGraphNode_t node;

  Graph() { CHECK(hipGraphCreate(&graph, 0)); }
  void instantiate() { CHECK(hipGraphInstantiateWithFlags(&instance, graph, 0)); }
  void launch() {
    CHECK(hipGraphLaunch(instance, nullptr));
    CHECK(hipDeviceSynchronize());
  }
  void run() { instantiate(), launch(); }
  bool dot_has(const char* part) {
    char path[] = "/tmp/graph-XXXXXX", text[400] = {};
    int file = mkstemp(path);
    CHECK(hipGraphDebugDotPrint(graph, path, 0));
    return read(file, text, sizeof text - 1) > 0 && unlink(path) == 0 && std::strstr(text, part);
  }
};

#define ROOT(g) &g.node, g.graph, nullptr, 0

static int calls;
static void add_to_calls(void* amount) { calls += (intptr_t)amount; }
static hipHostNodeParams adding(intptr_t amount) { return {add_to_calls, (void*)amount}; }

SCENARIO(structure) {
  Graph g;
  hipGraphNode_t second, found[2];
  size_t count = 2;
  CHECK(hipGraphAddEmptyNode(ROOT(g)));
  CHECK(hipGraphAddEmptyNode(&second, g.graph, &g.node, 1));
  CHECK(hipGraphGetRootNodes(g.graph, found, &count));
  EXPECT(count == 1 && found[0] == g.node);
  GIVES(hipGraphNode_t, hipGraphNodeGetDependencies(second, &got, &count), g.node);
  GIVES(hipGraphNode_t, hipGraphNodeGetDependentNodes(g.node, &got, &count), second);
  EXPECT(g.dot_has("->"));
  hipGraph_t clone;
  CHECK(hipGraphClone(&clone, g.graph));
  CHECK(hipGraphNodeFindInClone(found, g.node, clone));
  GIVES(hipGraphNode_t, hipGraphGetRootNodes(clone, &got, &count), found[0]);
  CHECK(hipGraphRemoveDependencies(g.graph, &g.node, &second, 1));
  GIVES(size_t, hipGraphGetRootNodes(g.graph, nullptr, &got), 2);
  CHECK(hipGraphDestroyNode(second));
  GIVES(size_t, hipGraphGetNodes(g.graph, nullptr, &got), 1);

  InstantiateParams parameters{nullptr, 1};
  CHECK(hipGraphInstantiateWithParams(&g.instance, g.graph, &parameters));
  GIVES(Flags, hipGraphExecGetFlags(g.instance, &got), 1);
  CHECK(hipGraphUpload(g.instance, nullptr));
  FAILS(hipGraphUpload(nullptr, nullptr), hipErrorInvalidValue);
}

SCENARIO(host_nodes) {
  Graph g, any, outer;
  calls = 0;
  hipHostNodeParams one = adding(1), ten = adding(10), hundred = adding(100), back;
  CHECK(hipGraphAddHostNode(ROOT(g), &one));
  CHECK(hipGraphHostNodeSetParams(g.node, &ten));
  CHECK(hipGraphHostNodeGetParams(g.node, &back));
  g.run();
  CHECK(hipGraphExecHostNodeSetParams(g.instance, g.node, &hundred));
  g.launch();
  EXPECT(calls == 110 && back.userData == ten.userData);

  NodeParams parameters{3, {}, {one}};
  CHECK(hipGraphAddNode(ROOT(any), &parameters));
  parameters.host = adding(1000);
  CHECK(hipGraphNodeSetParams(any.node, &parameters));
  any.run();
  parameters.host = one;
  CHECK(hipGraphExecNodeSetParams(any.instance, any.node, &parameters));
  any.launch();
  EXPECT(calls == 1111);

  hipGraph_t child;
  CHECK(hipGraphAddChildGraphNode(ROOT(outer), g.graph));
  CHECK(hipGraphChildGraphNodeGetGraph(outer.node, &child));
  GIVES(size_t, hipGraphGetNodes(child, nullptr, &got), 1);
  outer.run();
  CHECK(hipGraphExecChildGraphNodeSetParams(outer.instance, outer.node, any.graph));
  outer.launch();
  EXPECT(calls == 2121);
}

SCENARIO(event_nodes) {
  hipEvent_t events[3];
  for (auto& event : events) CHECK(hipEventCreate(&event));
  float time;
  Graph record, wait;
  CHECK(hipGraphAddEventRecordNode(ROOT(record), events[0]));
  CHECK(hipGraphEventRecordNodeSetEvent(record.node, events[1]));
  GIVES(hipEvent_t, hipGraphEventRecordNodeGetEvent(record.node, &got), events[1]);
  record.run();
  CHECK(hipGraphExecEventRecordNodeSetEvent(record.instance, record.node, events[2]));
  record.launch();
  CHECK(hipEventElapsedTime(&time, events[1], events[2]));
  FAILS(hipEventElapsedTime(&time, events[0], events[2]), hipErrorInvalidHandle);

  CHECK(hipGraphAddEventWaitNode(ROOT(wait), events[0]));
  CHECK(hipGraphEventWaitNodeSetEvent(wait.node, events[1]));
  GIVES(hipEvent_t, hipGraphEventWaitNodeGetEvent(wait.node, &got), events[1]);
  wait.instantiate();
  int* flag = pinned_zeros(1);
  hipStream_t held = new_stream(), stream = new_stream();
  CHECK(hipStreamWaitValue32(held, flag, 1, hipStreamWaitValueEq));
  CHECK(hipGraphExecEventWaitNodeSetEvent(wait.instance, wait.node, recorded(held)));
  CHECK(hipGraphLaunch(wait.instance, stream));
  usleep(20000);
  EXPECT(hipStreamQuery(stream) == hipErrorNotReady);
  CHECK(hipStreamWriteValue32(nullptr, flag, 1, 0));
  CHECK(hipStreamSynchronize(stream));
}

// A node is made to take element 0, then set to take 1 and run, then set in its instance to take 2 and run.
SCENARIO(copy_nodes) {
  int *from = device_copy({1, 2, 3}), *to = device_zeros(1);
  auto box = [&](int at) { return hipMemcpy3DParms{nullptr, {}, {from + at, 4, 4, 1}, nullptr, {}, {to, 4, 4, 1}, {4, 1, 1}, hipMemcpyDefault}; };
  auto driver = [&](int at) { return DriverCopy{{0, 0, 0, 0, kDeviceMemory, nullptr, from + at}, {0, 0, 0, 0, kDeviceMemory, nullptr, to}, 4, 1, 1}; };
  auto kind = hipMemcpyDeviceToDevice;
  Graph a, b, c, d, e;
  hipMemcpy3DParms boxes[] = {box(0), box(1), box(2)};
  CHECK(hipGraphAddMemcpyNode(ROOT(a), &boxes[0]));
  CHECK(hipGraphMemcpyNodeSetParams(a.node, &boxes[1]));
  CHECK(hipGraphMemcpyNodeGetParams(a.node, &boxes[0]));
  EXPECT((a.run(), fetch(to) == 2 && boxes[0].srcPtr.ptr == from + 1));
  CHECK(hipGraphExecMemcpyNodeSetParams(a.instance, a.node, &boxes[2]));
  EXPECT((a.launch(), fetch(to) == 3));

  CHECK(hipGraphAddMemcpyNode1D(ROOT(b), to, from, 4, kind));
  CHECK(hipGraphMemcpyNodeSetParams1D(b.node, to, from + 1, 4, kind));
  EXPECT((b.run(), fetch(to) == 2));
  CHECK(hipGraphExecMemcpyNodeSetParams1D(b.instance, b.node, to, from + 2, 4, kind));
  EXPECT((b.launch(), fetch(to) == 3));

  DriverCopy copies[] = {driver(0), driver(1), driver(2)};
  CHECK(hipDrvGraphAddMemcpyNode(ROOT(c), &copies[0], nullptr));
  CHECK(hipDrvGraphMemcpyNodeSetParams(c.node, &copies[1]));
  CHECK(hipDrvGraphMemcpyNodeGetParams(c.node, &copies[0]));
  EXPECT((c.run(), fetch(to) == 2 && copies[0].from.device == from + 1));
  CHECK(hipDrvGraphExecMemcpyNodeSetParams(c.instance, c.node, &copies[2], nullptr));
  EXPECT((c.launch(), fetch(to) == 3));

  int* out = device_zeros(3);
  CHECK(hipGraphAddMemcpyNodeToSymbol(ROOT(d), &cell, from, 4, 0, kind));
  CHECK(hipGraphMemcpyNodeSetParamsToSymbol(d.node, &cell, from + 1, 4, 0, kind));
  CHECK(hipGraphAddMemcpyNodeFromSymbol(ROOT(e), out, &cell, 4, 0, kind));
  CHECK(hipGraphMemcpyNodeSetParamsFromSymbol(e.node, out + 1, &cell, 4, 0, kind));
  d.run(), e.run();
  CHECK(hipGraphExecMemcpyNodeSetParamsToSymbol(d.instance, d.node, &cell, from + 2, 4, 0, kind));
  CHECK(hipGraphExecMemcpyNodeSetParamsFromSymbol(e.instance, e.node, out + 2, &cell, 4, 0, kind));
  d.launch(), e.launch();
  EXPECT(fetch(out, 3) == (Ints{0, 2, 3}));

  FAILS(hipGraphMemcpyNodeSetParams1D(b.node, to, to, 4, kind), hipErrorInvalidValue);
  FAILS(hipGraphExecMemcpyNodeSetParams1D(b.instance, b.node, to, from, 4, hipMemcpyDefault), hipErrorInvalidValue);
  FAILS(hipGraphMemcpyNodeSetParamsFromSymbol(e.node, &cell, &cell, 4, 0, kind), hipErrorInvalidValue);
}

SCENARIO(fill_nodes) {
  int* to = device_zeros(1);
  auto fill = [&](unsigned value) { return hipMemsetParams{to, 4, 1, 0, value, 1}; };
  hipMemsetParams fills[] = {fill(1), fill(2), fill(3)};
  Graph g;
  CHECK(hipDrvGraphAddMemsetNode(ROOT(g), &fills[0], nullptr));
  CHECK(hipGraphMemsetNodeSetParams(g.node, &fills[1]));
  EXPECT((g.run(), fetch(to) == 2));
  CHECK(hipDrvGraphExecMemsetNodeSetParams(g.instance, g.node, &fills[2], nullptr));
  CHECK(hipGraphNodeSetEnabled(g.instance, g.node, 0));
  GIVES(unsigned, hipGraphNodeGetEnabled(g.instance, g.node, &got), 0);
  EXPECT((g.launch(), fetch(to) == 2));
  CHECK(hipGraphNodeSetEnabled(g.instance, g.node, 1));
  EXPECT((g.launch(), fetch(to) == 3));
}

SCENARIO(kernel_attributes) {
  int *number = device_zeros(1), digit = 1;
  void* arguments[] = {&number, &digit};
  hipKernelNodeParams parameters{1, nullptr, (void*)append, 1, arguments, 0};
  Graph a, b;
  CHECK(hipGraphAddKernelNode(ROOT(a), &parameters));
  CHECK(hipGraphAddKernelNode(ROOT(b), &parameters));
  hipKernelNodeAttrValue value{}, back{};
  value.cooperative = 1;
  CHECK(hipGraphKernelNodeSetAttribute(a.node, hipKernelNodeAttributeCooperative, &value));
  CHECK(hipGraphKernelNodeCopyAttributes(a.node, b.node));
  CHECK(hipGraphKernelNodeGetAttribute(b.node, hipKernelNodeAttributeCooperative, &back));
  EXPECT(back.cooperative == 1);
  value.accessPolicyWindow = {number, hipAccessPropertyPersisting, 0.5, hipAccessPropertyStreaming, 0};
  CHECK(hipGraphKernelNodeSetAttribute(a.node, hipKernelNodeAttributeAccessPolicyWindow, &value));
  value.accessPolicyWindow.num_bytes = 4;
  FAILS(hipGraphKernelNodeSetAttribute(a.node, hipKernelNodeAttributeAccessPolicyWindow, &value), hipErrorInvalidValue);
}

__global__ void idle() {}

SCENARIO(dot_has_mangled_names) {
  hipKernelNodeParams parameters{1, nullptr, (void*)idle, 1, nullptr, 0};
  Graph g;
  CHECK(hipGraphAddKernelNode(ROOT(g), &parameters));
  EXPECT(g.dot_has("_Z4idlev"));
}

SCENARIO(batch_nodes) {
  int* words = pinned_zeros(2);
  hipCtx_t context;
  CHECK(hipCtxGetCurrent(&context));
  MemOp first[] = {{kWrite32, words, 1}}, second[] = {{kWrite32, words, 2}, {kWait32, words, 2}, {kWrite32, words + 1, 3}};
  BatchNode one{context, 1, first}, three{context, 3, second}, back;
  Graph g;
  CHECK(hipGraphAddBatchMemOpNode(ROOT(g), &one));
  CHECK(hipGraphBatchMemOpNodeSetParams(g.node, &three));
  CHECK(hipGraphBatchMemOpNodeGetParams(g.node, &back));
  GIVES(int, hipGraphNodeGetType(g.node, (hipGraphNodeType*)&got), 14);
  EXPECT((g.run(), fetch(words, 2) == Ints{2, 3} && back.count == 3));
  CHECK(hipGraphExecBatchMemOpNodeSetParams(g.instance, g.node, &one));
  EXPECT((g.launch(), fetch(words, 2) == Ints{1, 3}));
}

SCENARIO(memory_nodes) {
  enum { kUsed, kMostUsed, kReserved };
  AllocNode wanted{{hipMemAllocationTypePinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice, 0}}, nullptr, 0, 4096}, back;
  Graph allocating, freeing, driver_freeing;
  CHECK(hipGraphAddMemAllocNode(ROOT(allocating), &wanted));
  CHECK(hipGraphMemAllocNodeGetParams(allocating.node, &back));
  EXPECT(back.address == wanted.address && back.bytes == 4096);
  allocating.run();
  hipGraph_t clone;
  hipGraphExec_t second;
  FAILS(hipGraphClone(&clone, allocating.graph), hipErrorNotSupported);
  FAILS(hipGraphDestroyNode(allocating.node), hipErrorNotSupported);
  FAILS(hipGraphInstantiateWithFlags(&second, allocating.graph, 0), hipErrorNotSupported);
  FAILS(hipGraphLaunch(allocating.instance, nullptr), hipErrorInvalidValue);
  GIVES(size_t, hipDeviceGetGraphMemAttribute(0, kUsed, &got), 4096);
  CHECK(hipGraphAddMemFreeNode(ROOT(freeing), wanted.address));
  GIVES(void*, hipGraphMemFreeNodeGetParams(freeing.node, &got), wanted.address);
  freeing.run();
  GIVES(size_t, hipDeviceGetGraphMemAttribute(0, kUsed, &got), 0);
  CHECK(hipGraphAddMemAllocNode(ROOT(driver_freeing), &wanted));
  CHECK(hipDrvGraphAddMemFreeNode(&freeing.node, driver_freeing.graph, &driver_freeing.node, 1, wanted.address));
  driver_freeing.run();
  CHECK(hipDeviceGraphMemTrim(0));
  GIVES(size_t, hipDeviceGetGraphMemAttribute(0, kReserved, &got), 0);
  size_t zero = 0;
  CHECK(hipDeviceSetGraphMemAttribute(0, kMostUsed, &zero));
  GIVES(size_t, hipDeviceGetGraphMemAttribute(0, kMostUsed, &got), 0);
}

SCENARIO(what_nodes_keep) {
  int *device = device_zeros(4), pageable = 0;
  Graph g, other;
  FAILS(hipGraphAddMemcpyNode1D(ROOT(g), &pageable, device, 4, hipMemcpyDeviceToDevice), hipErrorInvalidValue);
  CHECK(hipGraphAddMemcpyNodeFromSymbol(ROOT(g), device, &cell, 4, 0, hipMemcpyDeviceToDevice));
  hipGraphNode_t copy = g.node, culprit;
  hipMemsetParams rows{device, 4, 2, 8, 0, 1};
  CHECK(hipGraphAddMemsetNode(ROOT(g), &rows));
  g.instantiate();
  FAILS(hipGraphExecMemcpyNodeSetParamsFromSymbol(g.instance, copy, &pageable, &cell, 4, 0, hipMemcpyDeviceToDevice),
        hipErrorInvalidMemcpyDirection);
  CHECK(hipGraphAddMemcpyNodeFromSymbol(ROOT(other), device, &cell, 4, 0, hipMemcpyDefault));
  CHECK(hipGraphAddMemsetNode(ROOT(other), &rows));
  hipGraphExecUpdateResult result;
  FAILS(hipGraphExecUpdate(g.instance, other.graph, &culprit, &result), hipErrorGraphExecUpdateFailure);
  EXPECT(result == hipGraphExecUpdateErrorParametersChanged);
  rows.width = 2;
  FAILS(hipGraphExecMemsetNodeSetParams(g.instance, g.node, &rows), hipErrorInvalidValue);
}

SCENARIO(launch_waits_for_pageable_memory) {
  int *device = device_copy({7}), pageable = 0;
  Graph g;
  CHECK(hipGraphAddMemcpyNode1D(ROOT(g), &pageable, device, 4, hipMemcpyDeviceToHost));
  g.instantiate();
  CHECK(hipLaunchHostFunc(nullptr, [](void*) { usleep(50000); }, nullptr));
  CHECK(hipGraphLaunch(g.instance, nullptr));
  EXPECT(pageable == 7);
}

SCENARIO(user_objects) {
  Graph g;
  Handle object;
  calls = 0;
  CHECK(hipUserObjectCreate(&object, (void*)1, add_to_calls, 1, 1));
  CHECK(hipUserObjectRetain(object, 1));
  CHECK(hipGraphRetainUserObject(g.graph, object, 1, 0));
  CHECK(hipUserObjectRelease(object, 2));
  EXPECT(calls == 0);
  CHECK(hipGraphReleaseUserObject(g.graph, object, 1));
  EXPECT(calls == 1);
}

SCENARIO(captures) {
  Graph g;
  hipStream_t stream = new_stream();
  int* number = device_zeros(1);
  hipEvent_t event;
  CHECK(hipEventCreate(&event));
  CHECK(hipGraphAddEmptyNode(ROOT(g)));
  GIVES(hipStreamCaptureStatus, hipStreamIsCapturing(stream, &got), hipStreamCaptureStatusNone);
  CHECK(hipStreamBeginCaptureToGraph(stream, g.graph, nullptr, nullptr, 0, hipStreamCaptureModeGlobal));
  unsigned long long id;
  GIVES(hipStreamCaptureStatus, hipStreamGetCaptureInfo(stream, &got, &id), hipStreamCaptureStatusActive);
  CHECK(hipStreamUpdateCaptureDependencies(stream, &g.node, 1, 0));
  hipStreamCaptureStatus status;
  const hipGraphNode_t* frontier;
  GIVES(size_t, hipStreamGetCaptureInfo_v2(stream, &status, &id, nullptr, &frontier, &got), 1);
  EXPECT(frontier[0] == g.node);
  auto mode = hipStreamCaptureModeRelaxed;
  CHECK(hipThreadExchangeStreamCaptureMode(&mode));
  pinned_zeros(1);
  CHECK(hipThreadExchangeStreamCaptureMode(&mode));
  CHECK(hipMemsetAsync(number, 1, 1, stream));
  hipMemsetParams fill;
  CHECK(hipStreamGetCaptureInfo_v2(stream, &status, &id, nullptr, &frontier, nullptr));
  CHECK(hipGraphMemsetNodeGetParams(frontier[0], &fill));
  EXPECT(fill.dst == number && fill.elementSize == 1 && fill.value == 1 && fill.width == 1);
  CHECK(hipEventRecordWithFlags(event, stream, 1));
  GIVES(hipGraph_t, hipStreamEndCapture(stream, &got), g.graph);
  GIVES(size_t, hipGraphGetNodes(g.graph, nullptr, &got), 3);
  EXPECT((g.run(), fetch(number) == 1 && mode == hipStreamCaptureModeRelaxed));
}
