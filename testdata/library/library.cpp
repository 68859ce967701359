// Calls many of oneDPL's algorithms once each, which gives kernels that are unlike each other.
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

float step(sycl::queue& queue, Particle* particles, int* cells, float* energy, float* scratch, int n) {
  auto policy = dpl::execution::make_device_policy(queue);
  std::transform(policy, particles, particles + n, energy, [](Particle p) { return sycl::exp(-p.mass); });
  std::stable_sort(policy, particles, particles + n, [](Particle a, Particle b) { return a.cell < b.cell; });
  std::inclusive_scan(policy, energy, energy + n, scratch);
  std::copy_if(policy, energy, energy + n, scratch, [](float e) { return sycl::sqrt(e) > 0.5f; });
  std::find_if(policy, cells, cells + n, [](int cell) { return cell < 0; });
  std::min_element(policy, energy, energy + n);
  std::merge(policy, energy, energy + n, scratch, scratch + n, scratch + n);
  dpl::lower_bound(policy, cells, cells + n, cells, cells + n, cells + n);
  dpl::histogram(policy, energy, energy + n, 16, 0.f, 1.f, cells);
  return std::transform_reduce(policy, energy, energy + n, 0.f, std::plus<>(), [](float e) { return sycl::log(e); });
}
