// Memory that two processes share. The child is forked before either uses HIP.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../support/memory-scenarios.h"

static int channel;

template <class Parent, class Child>
static void in_two_processes(Parent parent, Child child) {
  int ends[2], status;
  EXPECT(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
  bool is_child = fork() == 0;
  channel = ends[is_child];
  close(ends[!is_child]);
  if (is_child) child(), std::exit(0);
  parent();
  EXPECT(wait(&status) > 0 && status == 0);
}

template <class T>
static void send_value(T value) {
  EXPECT(write(channel, &value, sizeof(value)) == sizeof(value));
}

template <class T>
static T receive_value() {
  T value;
  EXPECT(read(channel, &value, sizeof(value)) == sizeof(value));
  return value;
}

// Sends a descriptor, or with none receives one.
static int pass_descriptor(int descriptor = -1) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
  msghdr message{nullptr, 0, &data, 1, control, sizeof(control), 0};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  EXPECT((descriptor < 0 ? recvmsg(channel, &message, 0) : sendmsg(channel, &message, 0)) == 1);
  std::memcpy(&descriptor, CMSG_DATA(header), sizeof(int));
  return descriptor;
}

static void* as_pointer(int descriptor) { return reinterpret_cast<void*>(intptr_t{descriptor}); }

static void add_and_answer(int* values) {
  add_one<<<1, 1>>>(values);
  CHECK(hipDeviceSynchronize());
  send_value(true);
}

// The exporter lets go of everything first, so only the descriptor keeps the memory.
static void share_descriptor(bool by_value) {
  in_two_processes(
      [] {
        auto handle = new_handle(kPage, 0, hipMemHandleTypePosixFileDescriptor);
        int *values = map_page(reserve(kPage), handle), descriptor;
        store<<<1, 1>>>(values, 0, 77);
        CHECK(hipMemExportToShareableHandle(&descriptor, handle, hipMemHandleTypePosixFileDescriptor, 0));
        CHECK(hipMemUnmap(values, kPage));
        CHECK(hipMemRelease(handle));
        close(pass_descriptor(descriptor));
      },
      [=] {
        int descriptor = pass_descriptor();
        hipMemGenericAllocationHandle_t handle;
        void* shared = by_value ? as_pointer(descriptor) : &descriptor;
        CHECK(hipMemImportFromShareableHandle(&handle, shared, hipMemHandleTypePosixFileDescriptor));
        close(descriptor);
        EXPECT(fetch(map_page(reserve(kPage), handle)) == 77);
      });
}

SCENARIO(descriptor_by_pointer) { share_descriptor(false); }
SCENARIO(descriptor_by_value) { share_descriptor(true); }

SCENARIO(fabric) {
  struct Fabric {
    char bytes[64];
  };
  static int type = 8;
  in_two_processes(
      [] {
        auto handle = new_handle(kPage, 0, type);
        int* values = map_page(reserve(kPage), handle);
        store<<<1, 1>>>(values, 0, 1);
        CHECK(hipDeviceSynchronize());
        Fabric fabric;
        CHECK(hipMemExportToShareableHandle(&fabric, handle, hipMemAllocationHandleType(type), 0));
        send_value(fabric);
        EXPECT(receive_value<bool>() && fetch(values) == 2);
      },
      [] {
        Fabric fabric = receive_value<Fabric>();
        hipMemGenericAllocationHandle_t handle;
        CHECK(hipMemImportFromShareableHandle(&handle, &fabric, hipMemAllocationHandleType(type)));
        add_and_answer(map_page(reserve(kPage), handle));
      });
}

SCENARIO(pool) {
  in_two_processes(
      [] {
        hipMemPoolProps properties{hipMemAllocationTypePinned, hipMemHandleTypePosixFileDescriptor, {hipMemLocationTypeDevice, 0}};
        hipMemPool_t pool;
        int *values, descriptor;
        hipMemPoolPtrExportData data;
        CHECK(hipMemPoolCreate(&pool, &properties));
        CHECK(hipMallocFromPoolAsync(reinterpret_cast<void**>(&values), sizeof(int), pool, nullptr));
        store<<<1, 1>>>(values, 0, 1);
        CHECK(hipDeviceSynchronize());
        CHECK(hipMemPoolExportToShareableHandle(&descriptor, pool, hipMemHandleTypePosixFileDescriptor, 0));
        CHECK(hipMemPoolExportPointer(&data, values));
        pass_descriptor(descriptor);
        send_value(data);
        EXPECT(receive_value<bool>() && fetch(values) == 2);
      },
      [] {
        hipMemPool_t pool;
        void* values;
        CHECK(hipMemPoolImportFromShareableHandle(&pool, as_pointer(pass_descriptor()), hipMemHandleTypePosixFileDescriptor, 0));
        auto data = receive_value<hipMemPoolPtrExportData>();
        CHECK(hipMemPoolImportPointer(&values, pool, &data));
        add_and_answer(static_cast<int*>(values));
        CHECK(hipFreeAsync(values, nullptr));
      });
}

static hipIpcMemHandle_t handle_of(int* values) {
  hipIpcMemHandle_t handle;
  CHECK(hipIpcGetMemHandle(&handle, values));
  return handle;
}

static hipError_t open_received(void* out) {
  auto handle = receive_value<hipIpcMemHandle_t>();
  return hipIpcOpenMemHandle(static_cast<void**>(out), handle, hipIpcMemLazyEnablePeerAccess);  // ipc_after_free
}

SCENARIO(ipc_with_offset) {
  in_two_processes(
      [] {
        int *values = device_memory(8), *own;
        store<<<1, 8>>>(values, 0, 1);
        CHECK(hipDeviceSynchronize());
        auto handle = handle_of(values + 5);
        EXPECT(hipIpcOpenMemHandle((void**)&own, handle, hipIpcMemLazyEnablePeerAccess) == hipErrorInvalidContext);
        send_value(handle);
        EXPECT(receive_value<bool>() && fetch(values + 5) == 1 && fetch(values) == 2);
      },
      [] {
        int *values, *again;
        CHECK(hipSetDevice(1));
        auto handle = receive_value<hipIpcMemHandle_t>();
        for (int** opened : {&values, &again}) CHECK(hipIpcOpenMemHandle((void**)opened, handle, hipIpcMemLazyEnablePeerAccess));
        EXPECT(again == values);
        CHECK(hipIpcCloseMemHandle(again));
        add_and_answer(values);
        CHECK(hipIpcCloseMemHandle(values));
      });
}

SCENARIO(ipc_after_free) {
  in_two_processes(
      [] {
        int* values = device_memory(8);
        auto handle = handle_of(values);
        CHECK(hipFree(values));
        send_value(handle);
      },
      [] {
        int* values;
        EXPECT(open_received(&values) != hipSuccess);
      });
}

SCENARIO(foreign_pointer) {
  in_two_processes([] { send_value(device_memory(8)); },
                   [] {
                     store<<<1, 1>>>(receive_value<int*>(), 0, 1);
                     CHECK(hipDeviceSynchronize());
                   });
}
