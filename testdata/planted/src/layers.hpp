// Helpers that layers.cpp reaches through a header.
#pragma once
#include <sycl/sycl.hpp>

namespace layers {
inline float inner(float x) {
  return sycl::native::exp2(x);  // planted: math.exp single in Helpers
}

inline float middle(float x) {
  const float grown = inner(x);
  return sycl::native::sin(grown);  // planted: math.sin single in Helpers
}

template <class T> T outer(T x) {
  return middle(x) + x;
}

template <class T> struct Ceiling {
  T operator()(T x) const {
    return sycl::fmin(x, T(2104));  // planted: 2104.0:f repeated in Limits
  }
};

template <class F> float twice(F f, float x) {
  const float once = f(x);
  return f(once + x);
}
}  // namespace layers
