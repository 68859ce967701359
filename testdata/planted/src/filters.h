// Helpers that filters.cl reaches through a header.
static inline float soften(float x) {
  return native_log2(x);  // planted: math.log single
}

static inline __attribute__((always_inline)) float turn(float x) {
  return native_sin(x);  // planted: math.sin single
}

static inline float swirl(float x) {
  const float turned = turn(x);
  return native_rsqrt(turned);  // planted: math.rsqt single
}

float ripple(float x) {
  return swirl(x) + x;
}
