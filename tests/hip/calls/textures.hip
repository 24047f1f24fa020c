// Arrays, textures and surfaces. Samples are compared with the filtering rules of CUDA's guide, worked out on the host.
#include <cmath>

#include "harness.h"

extern "C" hipError_t hipArrayGetInfo(hipChannelFormatDesc*, hipExtent*, unsigned*, hipArray_t),
    hipArray3DGetDescriptor(HIP_ARRAY3D_DESCRIPTOR*, hipArray_t), hipTexRefGetArray(hipArray_t*, const textureReference*),
    hipDeviceGetTexture1DLinearMaxWidth(size_t*, const hipChannelFormatDesc*, int),
    hipArrayGetDescriptor(HIP_ARRAY_DESCRIPTOR*, hipArray_t), hipMemcpyAtoA(hipArray_t, size_t, hipArray_t, size_t, size_t),
    hipMemcpyAtoD(void*, hipArray_t, size_t, size_t), hipMemcpyDtoA(hipArray_t, size_t, void*, size_t),
    hipMemcpyAtoHAsync(void*, hipArray_t, size_t, size_t, hipStream_t),
    hipMemcpyHtoAAsync(hipArray_t, size_t, const void*, size_t, hipStream_t),
    hipMemcpy2DArrayToArray(hipArray_t, size_t, size_t, hipArray_const_t, size_t, size_t, size_t, size_t, hipMemcpyKind);

constexpr int kSides[] = {5, 4, 3}, kSamples = 64;
static const auto kInts = hipCreateChannelDesc(32, 0, 0, 0, hipChannelFormatKindSigned);

template <class T>
static hipArray_t array_of(const std::vector<T>& texels, hipExtent extent, unsigned flags = 0) {
  hipArray_t array;
  auto format = hipCreateChannelDesc<T>();
  // HIP 5.2 calls it signed.
  if (std::is_same_v<T, uchar4>) format.f = hipChannelFormatKindUnsigned;
  CHECK(hipMalloc3DArray(&array, &format, extent, flags));
  hipMemcpy3DParms copy{};
  copy.extent = {extent.width, std::max<size_t>(extent.height, 1), std::max<size_t>(extent.depth, 1)};
  copy.srcPtr = {(void*)texels.data(), extent.width * sizeof(T), extent.width, copy.extent.height};
  copy.dstArray = array, copy.kind = hipMemcpyHostToDevice;
  CHECK(hipMemcpy3D(&copy));
  return array;
}

static hipResourceDesc resource_of(hipArray_t array) { return {hipResourceTypeArray, {{array}}}; }

static hipTextureObject_t texture_of(hipResourceDesc resource, hipTextureDesc sampling = {}) {
  hipTextureObject_t texture;
  CHECK(hipCreateTextureObject(&texture, &resource, &sampling, nullptr));
  return texture;
}

template <class T>
static T* shared(size_t count) { return (T*)pinned_zeros(count * sizeof(T) / sizeof(int)); }

__global__ void sample(hipTextureObject_t texture, int axes, const float4* places, float* out) {
  auto at = places[threadIdx.x];
  out[threadIdx.x] = axes == 1 ? tex1D<float>(texture, at.x) : axes == 2 ? tex2D<float>(texture, at.x, at.y) : tex3D<float>(texture, at.x, at.y, at.z);
}

static int addressed(int index, int side, int mode) {
  int folded = (index % (2 * side) + 2 * side) % (2 * side);
  if (mode == hipAddressModeWrap) return folded % side;
  if (mode == hipAddressModeMirror) return folded < side ? folded : 2 * side - 1 - folded;
  return mode == hipAddressModeClamp ? std::clamp(index, 0, side - 1) : index < side ? index : -1;
}

static float expected(const std::vector<float>& texels, int axes, const float* place, int mode, bool linear) {
  float sum = 0;
  for (int corner = 0; corner < (linear ? 1 << axes : 1); corner++) {
    float weight = 1;
    int at = 0;
    for (int axis = axes - 1; axis >= 0; axis--) {
      float position = place[axis] - (linear ? 0.5f : 0), fraction = position - std::floor(position);
      int upper = corner >> axis & 1, index = addressed(int(std::floor(position)) + upper, kSides[axis], mode);
      weight *= index < 0 ? 0 : !linear ? 1 : upper ? fraction : 1 - fraction;
      at = at * kSides[axis] + std::max(index, 0);
    }
    sum += weight * texels[at];
  }
  return sum;
}

SCENARIO(filtering) {
  std::vector<float> texels(60);
  for (int at = 0; at < 60; at++) texels[at] = 1 + at * 7 % 13;
  auto places = shared<float4>(kSamples);
  auto out = shared<float>(kSamples);
  hipDeviceProp_t device;
  CHECK(hipGetDeviceProperties(&device, 0));
  for (int axes = 1; axes <= 3; axes++) {
    hipArray_t array = array_of(texels, {5, axes > 1 ? 4u : 0, axes > 2 ? 3u : 0});
    for (int setting = 0; setting < 16; setting++) {
      int mode = setting & 3, linear = setting >> 2 & 1, normalised = setting >> 3;
      if (linear && axes == 3 && std::strstr(device.gcnArchName, "gfx90a")) continue;
      hipTextureDesc sampling{{hipTextureAddressMode(mode)}, hipTextureFilterMode(linear)};
      sampling.normalizedCoords = normalised;
      float wanted[kSamples][3];
      for (int at = 0; at < kSamples; at++) {
        for (int axis = 0; axis < 3; axis++) {
          wanted[at][axis] = (at * (11 + 6 * axis) % 53 - 16) / 4.f + 0.125f;
          ((float*)&places[at])[axis] = wanted[at][axis] / (normalised ? kSides[axis] : 1);
        }
      }
      auto texture = texture_of(resource_of(array), sampling);
      sample<<<1, kSamples>>>(texture, axes, places, out);
      CHECK(hipDestroyTextureObject(texture));
      bool clamps = !normalised && mode != hipAddressModeBorder;
      for (int at = 0; at < kSamples; at++) {
        EXPECT(std::abs(out[at] - expected(texels, axes, wanted[at], clamps ? hipAddressModeClamp : mode, linear)) < 1e-4);
      }
    }
    CHECK(hipFreeArray(array));
  }
}

__global__ void sample_others(hipTextureObject_t bytes, hipTextureObject_t layers, hipTextureObject_t linear, hipTextureObject_t rows, float4* out) {
  out[0] = tex2D<float4>(bytes, 1.5f, 0.5f);
  out[1] = float4(tex1DLayered<int>(layers, 1.5f, 2), tex1Dfetch<int>(linear, 3), tex1Dfetch<int>(linear, 65), tex2D<int>(rows, 0.5f, 1.5f));
}

SCENARIO(formats_and_resources) {
  hipTextureDesc fractions{};
  fractions.readMode = hipReadModeNormalizedFloat;
  auto bytes = texture_of(resource_of(array_of<uchar4>({{1, 2, 3, 4}, {0, 51, 102, 255}}, {2, 1, 0})), fractions);
  auto layers = texture_of(resource_of(array_of(Ints{1, 2, 3, 4, 5, 6}, {2, 0, 3}, hipArrayLayered)));
  Ints values(128);
  std::iota(values.begin(), values.end(), -10);
  hipResourceDesc linear{hipResourceTypeLinear}, rows{hipResourceTypePitch2D}, resource;
  linear.res.linear = {device_copy(values), kInts, 65 * sizeof(int)};
  rows.res.pitch2D = {linear.res.linear.devPtr, kInts, 2, 2, 256};
  auto out = shared<float4>(2);
  sample_others<<<1, 1>>>(bytes, layers, texture_of(linear), texture_of(rows), out);
  CHECK(hipDeviceSynchronize());
  std::vector<float> got((float*)out, (float*)(out + 2));
  EXPECT(got == (std::vector<float>{0, 0.2f, 0.4f, 1, 6, -7, 0, 54}));

  hipTextureDesc sampling;
  hipResourceViewDesc view;
  CHECK(hipGetTextureObjectResourceDesc(&resource, texture_of(rows)));
  CHECK(hipGetTextureObjectTextureDesc(&sampling, bytes));
  CHECK(hipGetTextureObjectResourceViewDesc(&view, bytes));
  EXPECT(resource.res.pitch2D.pitchInBytes == 256 && sampling.readMode == fractions.readMode && view.format == hipResViewFormatNone);
  GIVES(size_t, hipDeviceGetTexture1DLinearMaxWidth(&got, &kInts, 0), INT32_MAX / 4);

  HIP_RESOURCE_DESC driver{HIP_RESOURCE_TYPE_LINEAR}, driver_back;
  HIP_TEXTURE_DESC driver_sampling{}, sampling_back;
  HIP_RESOURCE_VIEW_DESC view_back;
  driver.res.linear = {linear.res.linear.devPtr, HIP_AD_FORMAT_SIGNED_INT32, 1, 512};
  driver_sampling.flags = HIP_TRSF_READ_AS_INTEGER;
  hipTextureObject_t whole;
  CHECK(hipTexObjectCreate(&whole, &driver, &driver_sampling, nullptr));
  sample_others<<<1, 1>>>(bytes, layers, whole, texture_of(rows), out);
  CHECK(hipTexObjectGetResourceDesc(&driver_back, whole));
  CHECK(hipTexObjectGetTextureDesc(&sampling_back, whole));
  CHECK(hipTexObjectGetResourceViewDesc(&view_back, whole));
  CHECK(hipTexObjectDestroy(whole));
  EXPECT(out[1].z == 55 && driver_back.res.linear.sizeInBytes == 512 && sampling_back.flags == HIP_TRSF_READ_AS_INTEGER && !view_back.width);
}

__global__ void double_texels(hipSurfaceObject_t surface) {
  float value;
  surf2Dread(&value, surface, threadIdx.x * sizeof(int), threadIdx.y);
  surf2Dwrite(2 * value, surface, threadIdx.x * sizeof(int), threadIdx.y);
}

__global__ void sample_colour(hipTextureObject_t texture, float4* out) { *out = tex2D<float4>(texture, 1, 0.5); }

SCENARIO(srgb) {
  hipTextureDesc sampling{{hipAddressModeClamp}, hipFilterModeLinear, hipReadModeNormalizedFloat};
  sampling.sRGB = 1;
  auto out = shared<float4>(1);
  auto array = array_of<uchar4>({{0, 10, 128, 0}, {255, 10, 128, 255}}, {2, 1, 0});
  sample_colour<<<1, 1>>>(texture_of(resource_of(array), sampling), out);
  CHECK(hipDeviceSynchronize());
  // Texels become linear before they are mixed, and alpha already is.
  float wanted[] = {0.5, 0.0030353, 0.2158605, 0.5};
  for (int at = 0; at < 4; at++) EXPECT(std::fabs(((float*)out)[at] - wanted[at]) < 1e-6);
  hipResourceDesc linear{hipResourceTypeLinear};
  linear.res.linear = {device_zeros(1), {8, 8, 8, 8, hipChannelFormatKindUnsigned}, 4};
  hipTextureObject_t refused;
  FAILS(hipCreateTextureObject(&refused, &linear, &sampling, nullptr), hipErrorInvalidValue);
}

SCENARIO(what_an_array_is) {
  hipArray_t array = array_of(Ints{1, 2, 3, 4}, {2, 2, 0});
  int all[4];
  FAILS(hipMemcpyAtoH(all, array, 0, sizeof all), hipErrorInvalidValue);
  // hipMemoryTypeArray, as libamdhip64.so.6 and later number it.
  GIVES(unsigned, hipPointerGetAttribute(&got, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, array), 10);
}

SCENARIO(no_mipmaps) {
  hipMipmappedArray_t levels = nullptr;
  hipArray_t level;
  HIP_ARRAY3D_DESCRIPTOR shape{4, 4, 0, HIP_AD_FORMAT_FLOAT, 1, 0};
  FAILS(hipMallocMipmappedArray(&levels, &kInts, {4, 4, 0}, 2, 0), hipErrorNotSupported);
  FAILS(hipMipmappedArrayCreate(&levels, &shape, 2), hipErrorNotSupported);
  FAILS(hipGetMipmappedArrayLevel(&level, levels, 0), hipErrorInvalidHandle);
  FAILS(hipMipmappedArrayGetLevel(&level, levels, 0), hipErrorInvalidHandle);
  FAILS(hipFreeMipmappedArray(levels), hipErrorInvalidValue);
  FAILS(hipMipmappedArrayDestroy(levels), hipErrorInvalidValue);
}

SCENARIO(surfaces) {
  hipArray_t array = array_of<float>({1, 2, 3, 4, 5, 6}, {3, 2, 0}, hipArraySurfaceLoadStore);
  auto resource = resource_of(array);
  hipSurfaceObject_t surface;
  CHECK(hipCreateSurfaceObject(&surface, &resource));
  // The last column and row lie outside, where nothing happens.
  double_texels<<<1, dim3(4, 3)>>>(surface);
  CHECK(hipDestroySurfaceObject(surface));
  std::vector<float> back(6);
  CHECK(hipMemcpy2DFromArray(back.data(), 12, array, 0, 0, 12, 2, hipMemcpyDeviceToHost));
  EXPECT(back == (std::vector<float>{2, 4, 6, 8, 10, 12}));
}

SCENARIO(arrays) {
  hipArray_t a, b, volume;
  HIP_ARRAY_DESCRIPTOR flat{4, 2, HIP_AD_FORMAT_SIGNED_INT32, 1}, flat_back;
  HIP_ARRAY3D_DESCRIPTOR deep{2, 3, 4, HIP_AD_FORMAT_HALF, 2}, deep_back;
  CHECK(hipMallocArray(&a, &kInts, 4, 2));
  CHECK(hipArrayCreate(&b, &flat));
  CHECK(hipArray3DCreate(&volume, &deep));
  hipChannelFormatDesc format;
  hipExtent extent;
  CHECK(hipArrayGetDescriptor(&flat_back, a));
  CHECK(hipArray3DGetDescriptor(&deep_back, volume));
  CHECK(hipArrayGetInfo(nullptr, &extent, nullptr, volume));
  CHECK(hipGetChannelDesc(&format, volume));
  EXPECT(!std::memcmp(&flat, &flat_back, sizeof flat) && deep_back.Format == HIP_AD_FORMAT_HALF && extent.depth == 4);
  EXPECT(format.y == 16 && format.z == 0 && format.f == hipChannelFormatKindFloat);
  CHECK(hipArrayDestroy(volume));
  FAILS(hipArrayDestroy(volume), hipErrorContextIsDestroyed);

  int host[] = {1, 2, 3, 4, 5, 6, 7, 8}, *device = device_copy({9, 0});
  Ints back(8);
  CHECK(hipMemcpy2DToArray(a, 0, 0, host, 8, 8, 2, hipMemcpyHostToDevice));
  CHECK(hipMemcpy2DToArrayAsync(a, 8, 0, host + 4, 8, 8, 2, hipMemcpyHostToDevice));
  FAILS(hipMemcpy2DToArray(a, 12, 0, host, 8, 8, 1, hipMemcpyHostToDevice), hipErrorInvalidValue);
  CHECK(hipMemcpyFromArray(back.data(), a, 0, 0, 32, hipMemcpyDeviceToHost));
  EXPECT(back == (Ints{1, 2, 5, 6, 3, 4, 7, 8}));
  CHECK(hipMemcpyHtoA(b, 0, host + 7, 4));
  CHECK(hipMemcpyHtoAAsync(b, 4, host + 6, 4, nullptr));
  CHECK(hipMemcpyDtoA(b, 8, device, 4));
  CHECK(hipMemcpyAtoA(b, 12, a, 8, 4));
  CHECK(hipMemcpyToArray(b, 0, 1, host, 8, hipMemcpyHostToDevice));
  CHECK(hipMemcpy2DArrayToArray(b, 8, 1, a, 0, 1, 8, 1, hipMemcpyDeviceToDevice));
  CHECK(hipMemcpyAtoH(back.data(), b, 0, 8));
  CHECK(hipMemcpyAtoHAsync(&back[2], b, 8, 8, nullptr));
  CHECK(hipMemcpy2DFromArrayAsync(&back[4], 16, b, 0, 1, 16, 1, hipMemcpyDeviceToHost));
  CHECK(hipMemcpyAtoD(device + 1, b, 4, 4));
  EXPECT(fetch(device + 1) == 7 && back == (Ints{8, 7, 9, 5, 1, 2, 3, 4}));
}

texture<int, 1> line;
texture<int, 2> plane;

__global__ void read_references(int* out) { out[0] = tex1Dfetch(line, 1), out[1] = tex2D(plane, 1.f, 1.f); }

SCENARIO(references) {
  Ints values(128);
  std::iota(values.begin(), values.end(), 0);
  int *memory = device_copy(values), *out = device_zeros(2);
  hipArray_t array = array_of(Ints{1, 2, 3, 4}, {2, 2, 0});
  const textureReference* reference;
  CHECK(hipGetTextureReference(&reference, &line));
  GIVES(size_t, hipBindTexture(&got, reference, memory + 64, &kInts, 16), 0);
  GIVES(size_t, hipGetTextureAlignmentOffset(&got, reference), 0);
  CHECK(hipBindTextureToArray(&plane, array, &kInts));
  read_references<<<1, 1>>>(out);
  EXPECT(fetch(out, 2) == (Ints{65, 4}));
  CHECK(hipBindTexture2D(nullptr, &plane, memory, &kInts, 2, 2, 256));
  read_references<<<1, 1>>>(out);
  EXPECT(fetch(out, 2) == (Ints{65, 65}));
  CHECK(hipUnbindTexture(&plane));
  EXPECT(!plane.textureObject);

  hipModule_t module;
  textureReference* own;
  CHECK(hipModuleLoadData(&module, module_image().data()));
  CHECK(hipModuleGetTexRef(&own, module, "plane"));
  int channels;
  CHECK(hipTexRefSetFormat(own, HIP_AD_FORMAT_SIGNED_INT32, 1));
  GIVES(hipArray_Format, hipTexRefGetFormat(&got, &channels, own), HIP_AD_FORMAT_SIGNED_INT32);
  CHECK(hipTexRefSetFlags(own, HIP_TRSF_READ_AS_INTEGER));
  GIVES(unsigned, hipTexRefGetFlags(&got, own), HIP_TRSF_READ_AS_INTEGER);
  CHECK(hipTexRefSetAddressMode(own, 1, hipAddressModeMirror));
  GIVES(hipTextureAddressMode, hipTexRefGetAddressMode(&got, own, 1), hipAddressModeMirror);
  CHECK(hipTexRefSetAddress(nullptr, own, memory + 64, 16));
  GIVES(void*, hipTexRefGetAddress(&got, own), memory + 64);
  HIP_ARRAY_DESCRIPTOR shape{2, 2, HIP_AD_FORMAT_SIGNED_INT32, 1};
  CHECK(hipTexRefSetAddress2D(own, &shape, memory, 256));
  GIVES(void*, hipTexRefGetAddress(&got, own), memory);
  CHECK(hipTexRefSetArray(own, array, HIP_TRSA_OVERRIDE_FORMAT));
  GIVES(hipArray_t, hipTexRefGetArray(&got, own), array);
  hipFunction_t function;
  void* arguments[] = {&out};
  CHECK(hipModuleGetFunction(&function, module, "read_plane"));
  CHECK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  EXPECT(fetch(out) == 2);
  CHECK(hipTexRefSetFilterMode(own, hipFilterModeLinear));
  GIVES(hipTextureFilterMode, hipTexRefGetFilterMode(&got, own), hipFilterModeLinear);
  CHECK(hipTexRefSetMaxAnisotropy(own, 4));
  GIVES(int, hipTexRefGetMaxAnisotropy(&got, own), 4);
}
