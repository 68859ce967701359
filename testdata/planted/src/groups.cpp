// SYCL: group algorithms, vectors, accessors and atomics.
#include <sycl/sycl.hpp>
namespace native = sycl::native;

void lanes(sycl::queue& q, const int* in, int* out, int n) {
  q.parallel_for<class Lanes>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    const sycl::sub_group group = item.get_sub_group();
    int x = in[i];
    x += sycl::reduce_over_group(group, x, sycl::bit_xor<int>());  // planted: xor single in Lanes
    x += sycl::inclusive_scan_over_group(group, x, sycl::maximum<int>());  // planted: sel+(ge) single in Lanes
    x += sycl::select_from_group(group, x, in[i + n]);  // planted: r[a0 single in Lanes
    out[i] = x;
  });
}

void extremes(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class Extremes>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    const sycl::sub_group group = item.get_sub_group();
    float x = in[i];
    x += sycl::reduce_over_group(group, x, sycl::minimum<float>());  // planted: sel+(lt) repeated in Extremes
    x += sycl::reduce_over_group(group, x, sycl::maximum<float>());  // planted: sel+(ge) repeated in Extremes
    out[i] = x;
  });
}

static float total(sycl::group<1> group, float x) {
  return sycl::reduce_over_group(group, x, sycl::plus<float>());  // planted: sync.bar single in Totals
}

void totals(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class Totals>(sycl::nd_range<1>(n, 64), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    const float x = native::exp2(in[i]);  // planted: math.exp single in Totals
    out[i] = x * total(item.get_group(), x);
  });
}

void vectors(sycl::queue& q, const sycl::float4* in, sycl::float4* out, int n) {
  q.parallel_for<class Vectors>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    sycl::float4 v = in[i];
    v = native::sin(v);  // planted: math.sin single in Vectors
    v = sycl::floor(v);  // planted: rndd single in Vectors
    v = native::sqrt(v);  // planted: math.sqt single in Vectors
    sycl::marray<float, 2> pair{v.x(), v.w()};
    pair = native::log2(pair);  // planted: math.log single in Vectors
    out[i] = v * pair[0] + pair[1];
  });
}

template <sycl::access::address_space Space>
using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device, Space>;
using Local = Counter<sycl::access::address_space::local_space>;
using Global = Counter<sycl::access::address_space::global_space>;

void histogram(sycl::queue& q, sycl::buffer<int, 1>& values, sycl::buffer<int, 2>& result) {
  q.submit([&](sycl::handler& h) {
    sycl::accessor in(values, h, sycl::read_only);
    sycl::accessor out(result, h);
    sycl::local_accessor<int, 1> bins(64, h);
    h.parallel_for<class Histogram>(sycl::nd_range<1>(values.get_range(), 64), [=](sycl::nd_item<1> item) {
      const size_t lane = item.get_local_id(0);
      const int value = in[item.get_global_id()];
      bins[lane] = value;  // planted: store.slm single in Histogram
      Local(bins[value & 63]).fetch_or(value);  // planted: atomic_or single in Histogram
      sycl::group_barrier(item.get_group());  // planted: sync.bar single in Histogram
      int count = value;
      count += bins[63 - lane];  // planted: load.slm single in Histogram
      Global(out[0][lane]).fetch_min(count);  // planted: atomic_smin single in Histogram
      Global(out[1][lane]).exchange(count);  // planted: atomic_store single in Histogram
    });
  });
}
