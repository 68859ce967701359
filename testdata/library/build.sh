#!/usr/bin/env bash
# Compiles library.cpp, and writes its GPU code and the oracle's answers beside this script.
# It takes $ICPX as ../build.sh does, and the tools of ../tools/oracle.py.
# $ONEDPL is the include folder of the PyPI package onedpl-devel, copied to /opt/intel/oneapi/dpl/2022/include.
# Run it from a copy of library.cpp at /home/ci/app.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
$ICPX -fsycl -fsycl-targets=spir64_gen -fPIC -shared -g -O2 -Xs "-device bmg" -I"${ONEDPL:?}" \
  -DONEDPL_USE_TBB_BACKEND=0 -DONEDPL_USE_OPENMP_BACKEND=0 -o library.so library.cpp
objcopy -O binary --only-section=__CLANG_OFFLOAD_BUNDLE__sycl-spir64_gen library.so images

# The images lie back to back, and the last one has nearly all the kernels.
start=$(LC_ALL=C grep --text --byte-offset --only-matching --perl-regexp '\x7fELF\x02\x01\x01[\x00-\xff]{11}\xcd\x00' images | tail -n 1 | cut -d: -f1)
tail -c "+$((start + 1))" images > onedpl-bmg.zebin
zstd -q -19 --long -f onedpl-bmg.zebin -o "$here/onedpl-bmg.zebin.zst"
"$here/../tools/oracle.py" expect onedpl-bmg.zebin | zstd -q -19 -f -o "$here/onedpl-bmg.jsonl.zst"
