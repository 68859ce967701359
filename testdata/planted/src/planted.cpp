// Each marked line is the only source of its operation in its kernel, so the assembly alone says which line is right.
#include <sycl/sycl.hpp>
namespace native = sycl::native;
using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;

static float decay(float x) {
  return native::exp2(x);  // planted: math.exp single
}
template <class T> struct Shape {
  T operator()(T x) const {
    const T low = sycl::floor(x);  // planted: rndd single
    return native::rsqrt(low);  // planted: math.rsqt single
  }
};

void waves(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class Waves>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    float sum = 0;
    for (int k = 0; k < n; ++k) {
      sum += native::sin(in[i + k]);  // planted: math.sin single
      sum += native::cos(sum);  // planted: math.cos single
      sum = decay(sum);
    }
    sum = native::log2(sum);  // planted: math.log single
    out[i] = Shape<float>{}(sum);
  });
}

void bits(sycl::queue& q, const unsigned* in, int* bins, int n) {
  q.parallel_for<class Bits>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const unsigned word = in[item.get_global_id(0)];
    const int ones = sycl::popcount(word);  // planted: cbit single
    const int zeros = sycl::clz(word);  // planted: lzd single
    Counter(bins[ones]).fetch_add(zeros);  // planted: atomic_iadd single
    Counter(bins[zeros + 64]).fetch_max(ones);  // planted: atomic_smax single
    if (ones > 3)
      Counter(bins[word & 31]).fetch_xor(zeros);  // planted: atomic_xor single
  });
}

void tiles(sycl::queue& q, sycl::buffer<float, 2>& grid) {
  q.submit([&](sycl::handler& h) {
    sycl::accessor cells(grid, h);
    sycl::local_accessor<float, 2> tile({16, 16}, h);
    h.parallel_for<class Tiles>(sycl::nd_range<2>(grid.get_range(), {16, 16}), [=](sycl::nd_item<2> item) {
      const size_t y = item.get_local_id(0), x = item.get_local_id(1);
      tile[y][x] = cells[item.get_global_id()];  // planted: store.slm single
      sycl::group_barrier(item.get_group());  // planted: sync.bar single
      const float across = tile[x][y];  // planted: load.slm single
      const float whole = sycl::trunc(across);  // planted: rndz single
      cells[item.get_global_id()] = whole;
    });
  });
}
