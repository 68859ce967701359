// The compiler moves exp2 out of the loop, and gives it the row of the instruction before it.
#include <sycl/sycl.hpp>

void drift(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class Drift>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    const float x = in[i];
    float sum = sycl::native::cos(x);  // planted: math.cos single
    int k = 0;
    do {
      sum = sum * sycl::native::exp2(x) + in[k];  // planted: math.exp hoistable
    } while (++k < n);
    out[i] = sum;
  });
}
