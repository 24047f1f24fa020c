// Strided arrays from the stream's memory pool, and the views of them that kernels take by value.
#pragma once

#include "../common/example.h"

// What is left of a view after indexing: it points at the tails of the original's strides and shape.
template <typename T, int Rank>
struct Slice {
  T* data;
  const size_t *stride, *shape;

  __device__ size_t size() const { return shape[0]; }
  __device__ decltype(auto) operator[](size_t i) const {
    if constexpr (Rank == 1) {
      return data[i * stride[0]];
    } else {
      return Slice<T, Rank - 1>{data + i * stride[0], stride + 1, shape + 1};
    }
  }
};

template <typename T, int Rank>
struct View {
  T* data;
  size_t stride[Rank], shape[Rank];

  __device__ size_t size() const { return shape[0]; }
  __device__ decltype(auto) operator[](size_t i) const { return Slice<T, Rank>{data, stride, shape}[i]; }
};

// The first index is the event, and it varies fastest.
template <typename T>
class Tensor {
 public:
  Tensor(std::initializer_list<size_t> shape, hipStream_t stream) : stream_(stream) {
    int axis = 0;
    for (size_t length : shape) {
      stride_[axis] = count_;
      shape_[axis++] = length;
      count_ *= length;
    }
    CHECK(hipMallocAsync(reinterpret_cast<void**>(&data_), count_ * sizeof(T), stream));
  }

  // One value, which every event sees.
  Tensor(T constant, hipStream_t stream) : Tensor({1}, stream) {
    stride_[0] = 0;
    CHECK(hipMemcpyAsync(data_, &constant, sizeof(T), hipMemcpyHostToDevice, stream));
    CHECK(hipStreamSynchronize(stream));
  }

  Tensor(const Tensor&) = delete;
  ~Tensor() { CHECK(hipFreeAsync(data_, stream_)); }

  // Nothing checks that the tensor has as many axes as the kernel declares.
  template <int Rank>
  operator View<T, Rank>() const {
    View<T, Rank> view = {data_, {}, {}};
    for (int axis = 0; axis < Rank; ++axis) {
      view.stride[axis] = stride_[axis];
      view.shape[axis] = shape_[axis];
    }
    return view;
  }

  std::vector<T> download() const {
    std::vector<T> values(count_);
    CHECK(hipMemcpyAsync(values.data(), data_, count_ * sizeof(T), hipMemcpyDeviceToHost, stream_));
    CHECK(hipStreamSynchronize(stream_));
    return values;
  }

 private:
  // Axes that a tensor lacks would hold whatever was on the stack. A fixed stale pointer makes that repeatable.
  static constexpr size_t kLeftover = 0x7f3a'5c21'd040;

  T* data_;
  size_t count_ = 1;
  size_t stride_[3] = {kLeftover, kLeftover, kLeftover}, shape_[3] = {kLeftover, kLeftover, kLeftover};
  hipStream_t stream_;
};
