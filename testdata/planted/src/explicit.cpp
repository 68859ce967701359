// ESIMD: loads, stores and maths. Each memory access has a shape of its own.
#include <sycl/ext/intel/esimd.hpp>
#include <sycl/sycl.hpp>
namespace esimd = sycl::ext::intel::esimd;
template <int N> using Floats = esimd::simd<float, N>;

template <int N> static Floats<N> decay(Floats<N> v) {
  return esimd::exp2(v);  // planted: math.exp single in Blocks
}

void blocks(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class Blocks>(sycl::nd_range<1>(n, 1), [=](sycl::nd_item<1> item) SYCL_ESIMD_KERNEL {
    const size_t at = item.get_global_id(0) * 32;
    Floats<32> v = float(n);
    v += esimd::block_load<float, 32>(in + at);  // planted: load.ugm.d32x32t.a64 single in Blocks
    v = decay(v);
    v = esimd::sin(v);  // planted: math.sin single in Blocks
    v = esimd::rsqrt(v);  // planted: math.rsqt single in Blocks
    v = esimd::rndd<float>(v);  // planted: rndd single in Blocks
    esimd::block_store<float, 32>(out + at, v);  // planted: store.ugm.d64x16t single in Blocks
    esimd::scatter<float, 32>(out + n, esimd::simd<unsigned, 32>(0, 12), v);  // planted: store.ugm.d32.a64|scattering single in Blocks
  });
}

void scattered(sycl::queue& q, const unsigned* in, unsigned* bins, int n) {
  q.parallel_for<class Scattered>(sycl::nd_range<1>(n, 1), [=](sycl::nd_item<1> item) SYCL_ESIMD_KERNEL {
    const esimd::simd<unsigned, 16> offsets(item.get_global_id(0) * 4, 20);
    esimd::simd<unsigned, 16> words = offsets;
    words += esimd::gather<unsigned, 16>(in, offsets);  // planted: load.ugm.d32.a64|gathering single in Scattered
    words = esimd::cbit(words);  // planted: cbit single in Scattered
    esimd::atomic_update<esimd::atomic_op::add>(bins, offsets, words);  // planted: atomic_iadd|atomic+add repeated in Scattered
    esimd::atomic_update<esimd::atomic_op::umax>(bins + n, offsets, words);  // planted: atomic_umax|atomic+max repeated in Scattered
  });
}

void copies(sycl::queue& q, const float* in, float* out, int n) {
  q.parallel_for<class Copies>(sycl::nd_range<1>(n, 1), [=](sycl::nd_item<1> item) SYCL_ESIMD_KERNEL {
    const size_t at = item.get_global_id(0) * 16;
    Floats<16> v = float(n);
    v.copy_from(in + at);  // planted: load.ugm+a64 single in Copies
    v = esimd::log2(v);  // planted: math.log single in Copies
    v = esimd::min(v, 3101.0f);  // planted: 3101.0:f repeated in Copies
    v = esimd::min(v * v, 3102.0f);  // planted: 3102.0:f repeated in Copies
    v.copy_to(out + at);  // planted: store.ugm single in Copies
  });
}
