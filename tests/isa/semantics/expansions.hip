// Operations that the compiler expands into long sequences.
#define KERNEL(name, T, formula) \
  extern "C" __attribute__((global)) void name(T *values, T factor) { \
    T &x = values[__builtin_amdgcn_workitem_id_x()]; \
    x = formula; \
  }

KERNEL(divide, float, factor / x)
KERNEL(invert, float, 1 / x)
KERNEL(divideDoubles, double, x / -factor)
KERNEL(root, float, __builtin_sqrtf(x))
