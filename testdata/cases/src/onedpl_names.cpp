// Instantiates many of oneDPL's kernels, for their names.
#include <oneapi/dpl/algorithm>
#include <oneapi/dpl/execution>
#include <oneapi/dpl/iterator>
#include <oneapi/dpl/numeric>
#include <sycl/sycl.hpp>

namespace dpl = oneapi::dpl;

struct Particle {
  float mass;
  int cell;
};

template <class T, class Policy> void numbers(Policy&& policy, T* a, T* b, int n) {
  std::fill(policy, a, a + n, T(1));
  std::transform(policy, a, a + n, b, [](T x) { return x * x; });
  std::for_each(policy, a, a + n, [](auto& x) { x += 1; });
  std::inclusive_scan(policy, a, a + n, b);
  std::reduce(policy, a, a + n);
  std::sort(policy, a, a + n);
  std::sort(policy, a, a + n, [](auto x, auto y) { return x > y; });
  std::copy_if(policy, a, a + n, b, [](T x) { return x > 2; });
  std::find_if(policy, a, a + n, [](const T& x) { return x == 3; });
  std::min_element(policy, a, a + n);
  std::merge(policy, a, a + n, a, a + n, b);
  std::unique(policy, a, a + n);
}

template <class... T> struct Columns {
  template <int Step> void advance(sycl::queue& q, int n, T*... columns) const {
    auto zipped = dpl::make_zip_iterator(columns...);
    std::for_each(dpl::execution::make_device_policy(q), zipped, zipped + n, [](auto row) { std::get<0>(row) += Step; });
  }
};

namespace {
void particles(sycl::queue& q, Particle* p, int* keys, float* values, int n) {
  auto policy = dpl::execution::make_device_policy(q);
  auto work = [&](auto order) { std::stable_sort(policy, p, p + n, order); };
  work([](const Particle& x, const Particle& y) { return x.cell < y.cell; });
  dpl::reduce_by_segment(policy, keys, keys + n, values, keys, values);
  dpl::sort_by_key(policy, keys, keys + n, values);
  dpl::lower_bound(policy, keys, keys + n, keys, keys + n, keys);
  dpl::histogram(policy, values, values + n, 16, 0.f, 1.f, keys);
}
}

void run(sycl::queue& q, float* f, int* i, unsigned short* s, Particle* p, int n) {
  auto policy = dpl::execution::make_device_policy(q);
  numbers(policy, f, f, n);
  numbers(policy, i, i, n);
  numbers(dpl::execution::make_device_policy(q), s, s, n);
  std::sort(dpl::execution::make_device_policy<class SortKeys>(q), i, i + n);
  std::exclusive_scan(dpl::execution::make_device_policy<class Offsets>(q), i, i + n, i, 0);
  Columns<float, int>().advance<2>(q, n, f, i);
  Columns<int>().advance<-1>(q, n, i);
  particles(q, p, i, f, n);
}
