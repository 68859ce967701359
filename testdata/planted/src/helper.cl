// The GPU compiler inlines decay itself, and drops the frame of its call.
float decay(float x) {
  return native_exp2(x);  // planted: math.exp single
}

kernel void fade(global const float* in, global float* out) {
  const size_t i = get_global_id(0);
  out[i] = decay(in[i]);
}
