// The real library exports these two, and old compilers call them for conversions on the host.
#include <string.h>

#include "client.h"

EXPORT float hipsan___gnu_h2f_ieee(uint16_t half) {
  uint32_t magnitude = (uint32_t)(half & 0x7fff) << 13;
  float value;
  if ((half & 0x7c00) == 0x7c00) magnitude |= 0x7f800000;
  memcpy(&value, &magnitude, sizeof value);
  value *= 0x1p112f;
  return half & 0x8000 ? -value : value;
}

EXPORT uint16_t hipsan___gnu_f2h_ieee(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  uint32_t sign = bits >> 16 & 0x8000, magnitude = bits & 0x7fffffff;
  if (magnitude > 0x7f800000) return sign | 0x7e00 | (magnitude >> 13 & 0x3ff);
  if (magnitude >= 0x47800000) return sign | 0x7c00;
  if (magnitude >= 0x38800000) return sign | (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Adding a half leaves a denormal's bits, rounded, at the bottom of the float.
  value = __builtin_fabsf(value) + 0.5f;
  memcpy(&bits, &value, sizeof bits);
  return sign | (bits & 0x7ff);
}
