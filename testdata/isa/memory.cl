// Nested loops with early exits, every kind of memory access, and a kernel that spills.
kernel void mix(global float* a, global int* n, local float* s) {
  int i = get_global_id(0);
  float t[300];
  float sum = 0;
  for (int k = 0; k < 300; k++) t[k] = a[k * i];
  for (int j = 0; j < n[0]; j++) {
    for (int k = 0; k < n[i]; k++) {
      if (a[k] > 3) continue;
      if (a[k + i] < -7) break;
      sum += t[n[k + j]] * native_exp(a[k + i]);
    }
    s[get_local_id(0)] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += s[j];
    switch (n[j]) {
      case 1: sum *= a[3]; break;
      case 2: atomic_add(n + 9, 2); break;
      case 5: sum = sin(sum); break;
      default: sum += atomic_inc(n + 3);
    }
  }
  a[i] = sum;
}

#define LIVE 300
__attribute__((intel_reqd_sub_group_size(32))) kernel void spill(global float* a, global float* b, int n) {
  float v[LIVE];
#pragma unroll
  for (int i = 0; i < LIVE; i++) v[i] = a[get_global_id(0) + i * 4096];
  for (int k = 0; k < n; k++) {
#pragma unroll
    for (int i = 0; i < LIVE; i++) v[i] = v[i] * v[(i + 7) % LIVE] + b[k];
  }
#pragma unroll
  for (int i = 0; i < LIVE; i++) a[get_global_id(0) + i * 4096] = v[i];
}

#ifdef IMAGES
kernel void sample(read_only image2d_t in, write_only image2d_t out, float x) {
  float4 colour = read_imagef(in, CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP, (float2)(x, get_global_id(0)));
  write_imagef(out, (int2)(get_global_id(0), 1), colour);
}
#endif

#ifdef MATRIX
__attribute__((intel_reqd_sub_group_size(16)))
kernel void multiply(global short8* a, global int8* b, global float8* c, int n) {
  int i = get_global_id(0);
  float8 sum = c[i];
  for (int k = 0; k < n; k++) {
    sum = intel_sub_group_f16_f16_matrix_mad_k16(a[k + i], b[k + i], sum);
    sum = intel_sub_group_f16_f16_matrix_mad_k16(a[k * 3], b[k * 5], sum);
  }
  c[i] = sum;
}
#endif
