// OpenCL C: calls whose arguments do not change in their loop.
kernel void after_builtin(global const float* in, global float* out, int n) {
  const size_t i = get_global_id(0);
  const float x = in[i];
  float sum = native_sin(x);  // planted: math.sin single in after_builtin
  int k = 0;
  do {
    sum = sum * native_log2(x) + in[k];  // planted: math.log hoistable in after_builtin
  } while (++k < n);
  out[i] = sum;
}

kernel void after_load(global const float* in, global float* out, int n) {
  const size_t i = get_global_id(0);
  const float x = in[i];
  float sum = 0;
  for (int k = 0; k < n; ++k) {
    sum = sum * native_rsqrt(x) + in[k];  // planted: math.rsqt hoistable in after_load
    sum = native_cos(sum);  // planted: math.cos single in after_load
  }
  out[i] = sum;
}

static inline uint weight(uint word) {
  return popcount(word);  // planted: cbit hoistable in after_arithmetic
}

kernel void after_arithmetic(global const uint* in, global uint* out, int n) {
  const size_t i = get_global_id(0);
  const uint word = in[i] * 7 + 3;
  uint sum = word;
  for (int k = 0; k < n; ++k)
    sum = sum * weight(word) + in[k];
  out[i] = sum;
}
