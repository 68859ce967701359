// OpenCL C: helpers of every kind, integer built-ins, repeated built-ins, vectors and images.
#include "filters.h"

float settle(float x);

kernel void tone(global const float* in, global float* out) {
  const size_t i = get_global_id(0);
  float x = soften(in[i]);
  x = native_cos(x);  // planted: math.cos single in tone
  x = ripple(x);
  x = settle(x);
  x += soften(in[i + 64]);
  out[i] = x;
}

// Defined after its caller.
float settle(float x) {
  const float grown = native_exp2(x);  // planted: math.exp single in tone
  return floor(grown);  // planted: rndd single in tone
}

static inline void record(global int* bin, int value) {
  atomic_max(bin, value);  // planted: atomic_smax single in census
}

kernel void census(global const uint* in, global int* bins) {
  const uint word = in[get_global_id(0)];
  const int ones = popcount(word);  // planted: cbit single in census
  const int zeros = clz(word);  // planted: lzd single in census
  atomic_add(bins + ones, zeros);  // planted: atomic_iadd single in census
  record(bins + 64 + zeros, ones);
  if (ones > 3)
    atomic_or(bins + 128 + ones, zeros);  // planted: atomic_or single in census
  record(bins + 192 + ones, zeros);
}

static inline float cap(float x) {
  return fmin(x, 1103.0f);  // planted: 1103.0:f repeated in limits
}

kernel void limits(global const float* in, global float* out) {
  const size_t i = get_global_id(0);
  const float a = fmin(in[i], 1101.0f);  // planted: 1101.0:f repeated in limits
  const float b = fmin(in[i + 64], 1102.0f);  // planted: 1102.0:f repeated in limits
  const float c = cap(a * b);
  out[i] = fmax(c, 1104.0f);  // planted: 1104.0:f single in limits
}

kernel void resample(read_only image2d_t from, write_only image2d_t to, sampler_t sampler) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  float4 pixel = convert_float4(at.xyxy);
  pixel += read_imagef(from, sampler, pixel.xy);  // planted: send.smpl single in resample
  pixel = native_sqrt(pixel);  // planted: math.sqt single in resample
  pixel = trunc(pixel);  // planted: rndz single in resample
  write_imagef(to, at, pixel);
}
