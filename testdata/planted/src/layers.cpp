// SYCL: helpers, functors, templates and nested lambdas between the kernel and the built-in.
#include "layers.hpp"
namespace native = sycl::native;

static float shrink(float x) {
  return native::log2(x);  // planted: math.log single in Helpers
}

void helpers(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class Helpers>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    float x = shrink(in[i]);
    x = layers::outer(x);
    x = shrink(x);
    const auto wave = [&](float y) {
      const auto root = [](float z) {
        return native::rsqrt(z);  // planted: math.rsqt single in Helpers
      };
      const float turned = native::cos(y);  // planted: math.cos single in Helpers
      return root(turned + x);
    };
    x = layers::twice(wave, x);
    out[i] = sycl::trunc(x);  // planted: rndz single in Helpers
  });
}

static float cap(float x) {
  return sycl::fmin(x, 2103.0f);  // planted: 2103.0:f repeated in Limits
}

void limits(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class Limits>(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) {
    const size_t i = item.get_global_id(0);
    const float a = sycl::fmin(in[i], 2101.0f);  // planted: 2101.0:f repeated in Limits
    const float b = sycl::fmin(in[i + n], 2102.0f);  // planted: 2102.0:f repeated in Limits
    float x = cap(a * b);
    x = layers::Ceiling<float>{}(x * a);
    for (int k = 0; k < n; ++k)
      x = sycl::fmax(x * in[k], 2105.0f);  // planted: 2105.0:f repeated in Limits
    if (a > b)
      x = sycl::fmax(x * b, 2106.0f);  // planted: 2106.0:f repeated in Limits
    out[i] = x;
  });
}

// The kernel is a functor, not a lambda.
template <class Word> struct Tally {
  using Counter = sycl::atomic_ref<Word, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                   sycl::access::address_space::global_space>;
  const Word* in;
  Word* bins;

  Word ones(Word word) const {
    return sycl::popcount(word);  // planted: cbit single in Tally
  }
  void keep_least(Word bin, Word value) const {
    Counter(bins[bin]).fetch_min(value);  // planted: atomic_umin single in Tally
  }
  void operator()(sycl::nd_item<1> item) const {
    const Word word = in[item.get_global_id(0)];
    const Word zeros = sycl::clz(word);  // planted: lzd single in Tally
    keep_least(zeros, ones(word));
    Counter(bins[zeros + 64]).fetch_and(ones(word + 1));  // planted: atomic_and single in Tally
  }
};

void tally(sycl::queue& q, const unsigned* in, unsigned* bins, int n) {
  q.parallel_for(sycl::nd_range<1>(n, 16), Tally<unsigned>{in, bins});
}
