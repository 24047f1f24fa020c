// Plans for batched transforms, whose tables are shared through a cache.
#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "kernels.h"

// The sign of the exponent. Neither direction divides by the length.
enum Direction { kForward = -1, kInverse = 1 };

struct Transform {
  unsigned length;
  bool is_real;
  Direction direction;

  // A real transform is a complex one of half the length, and one more step.
  unsigned complex_length() const { return is_real ? length / 2 : length; }
};

// The passes of a transform and their twiddle factors, on the device that was current when they were made.
class Tables {
 public:
  explicit Tables(const Transform& transform) : direction_(transform.direction) {
    std::vector<Complex> table;
    const unsigned length = transform.complex_length();
    unsigned done = 1;
    for (unsigned radix : {4, 2, 3, 5}) {
      for (; length / done % radix == 0; done *= radix) add_pass(radix, done, table);
    }
    if (done != length || (transform.is_real && transform.length % 2)) fail("no plan for length %u", transform.length);

    first_real_twiddle = table.size();
    for (unsigned k = 0; transform.is_real && k <= length; ++k) table.push_back(root(k, transform.length));
    twiddles = std::make_unique<DeviceArray<Complex>>(table);
  }

  std::vector<Pass> passes;
  std::unique_ptr<DeviceArray<Complex>> twiddles;
  unsigned first_real_twiddle;

 private:
  Complex root(unsigned power, unsigned order) const {
    const double angle = int(direction_) * 2 * M_PI * power / order;
    return {float(std::cos(angle)), float(std::sin(angle))};
  }

  void add_pass(unsigned radix, unsigned done, std::vector<Complex>& table) {
    Pass pass = {radix, done, unsigned(table.size()), {}};
    for (unsigned j = 0; j < radix; ++j) pass.roots[j] = root(j, radix);
    for (unsigned k = 0; k < done; ++k) {
      for (unsigned j = 1; j < radix; ++j) table.push_back(root(j * k, done * radix));
    }
    passes.push_back(pass);
  }

  Direction direction_;
};

// Equal plans share their tables, which live as long as one of them does.
class PlanCache {
 public:
  std::shared_ptr<const Tables> get(const Transform& transform) {
    const int device = has_bug("wrong-device") ? 0 : current_device();  // The bug: a key that ignores the device.
    const std::lock_guard<std::mutex> lock(mutex_);
    std::weak_ptr<const Tables>& entry = entries_[{device, transform.length, transform.is_real, transform.direction}];
    std::shared_ptr<const Tables> tables = entry.lock();
    if (!tables) entry = tables = std::shared_ptr<const Tables>(new Tables(transform));
    return tables;
  }

  int tables_alive() {
    const std::lock_guard<std::mutex> lock(mutex_);
    int count = 0;
    for (const auto& entry : entries_) count += !entry.second.expired();
    return count;
  }

 private:
  std::mutex mutex_;
  std::map<std::tuple<int, unsigned, bool, Direction>, std::weak_ptr<const Tables>> entries_;
};

class Plan {
 public:
  Plan(PlanCache& cache, const Transform& transform, unsigned batch)
      : transform_(transform), batch_(batch), tables_(cache.get(transform)), work_(2 * work_half()) {}

  // Queues the transform on the current device, which must be the plan's. Complex values are pairs of floats, and a
  // real transform's spectrum has length / 2 + 1 of them.
  void execute(const float* input, float* output) const {
    const unsigned length = transform_.complex_length();
    const bool packs = transform_.is_real && transform_.direction == kInverse;
    const bool unpacks = transform_.is_real && transform_.direction == kForward;
    const Complex* twiddles = tables_->twiddles->data();
    const Complex* real_twiddles = twiddles + tables_->first_real_twiddle;

    // Steps write to the two halves of the work buffer in turn, and the last one to the output.
    int steps_left = tables_->passes.size() + transform_.is_real;
    const Complex* from = reinterpret_cast<const Complex*>(input);
    Complex* to = nullptr;
    const auto next_step = [&] {
      if (to) from = to;
      to = --steps_left == 0 ? reinterpret_cast<Complex*>(output) : work_.data() + steps_left % 2 * work_half();
    };

    if (packs) {
      next_step();
      pack_spectrum<<<grid(length), kThreads>>>(length, real_twiddles, from, to);
    }
    for (const Pass& pass : tables_->passes) {
      next_step();
      stockham_pass<<<grid(length / pass.radix), kThreads>>>(pass, length, twiddles, from, to);
    }
    if (unpacks) {
      next_step();
      unpack_spectrum<<<grid(length + 1), kThreads>>>(length, real_twiddles, from, to);
    }
    CHECK(hipGetLastError());
  }

 private:
  static constexpr unsigned kThreads = 64;

  dim3 grid(unsigned threads) const { return dim3(ceil_div(threads, kThreads), batch_); }
  size_t work_half() const { return size_t(batch_) * transform_.complex_length(); }

  Transform transform_;
  unsigned batch_;
  std::shared_ptr<const Tables> tables_;
  DeviceArray<Complex> work_;
};
