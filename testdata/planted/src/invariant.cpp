// SYCL: calls whose arguments do not change in their loop.
#include <sycl/sycl.hpp>
namespace native = sycl::native;

void after_builtin(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class AfterBuiltin>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    const float x = in[i];
    float sum = sycl::floor(x);  // planted: rndd single in AfterBuiltin
    int k = 0;
    do {
      sum = sum * native::sin(x) + in[k];  // planted: math.sin hoistable in AfterBuiltin
      sum = sum * native::log2(x) + in[k + n];  // planted: math.log hoistable in AfterBuiltin
    } while (++k < n);
    out[i] = sum;
  });
}

void after_load(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class AfterLoad>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    const float x = in[i];
    float sum = 0;
    for (int k = 0; k < n; ++k) {
      sum = sum * native::rsqrt(x) + in[k];  // planted: math.rsqt hoistable in AfterLoad
      sum = native::exp2(sum);  // planted: math.exp single in AfterLoad
    }
    out[i] = sum;
  });
}

static float phase(float x) {
  return native::cos(x);  // planted: math.cos hoistable in AfterArithmetic
}

void after_arithmetic(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class AfterArithmetic>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    const float x = in[i] * 3.0f + 0.5f;
    float sum = x * x;
    int k = 0;
    do {
      sum = sum * phase(x) + in[k];
    } while (++k < n);
    out[i] = sum;
  });
}

void nested(sycl::queue& q, const unsigned* in, unsigned* out, int n) {
  q.parallel_for<class Nested>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    unsigned sum = in[i];
    for (int row = 0; row < n; ++row) {
      const unsigned word = in[i + row];
      sum += sycl::clz(word);  // planted: lzd single in Nested
      for (int k = 0; k < n; ++k)
        sum = sum * sycl::popcount(word) + in[k];  // planted: cbit hoistable in Nested
    }
    out[i] = sum;
  });
}
