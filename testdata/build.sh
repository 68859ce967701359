#!/usr/bin/env bash
# Compiles src/ into modules/. No GPU is needed.
#   OCLOC         ocloc 26.27 (Debian forky: intel-ocloc libigdfcl2 libigc2)
#   OCLOC_LEGACY  ocloc 22.43 (Debian bookworm: intel-opencl-icd)
#   ICPX          icpx 2025.3 (conda-forge: dpcpp_linux-64), with $OCLOC first on PATH
# Run it from a copy of src/ at /home/ci/app: that folder is what the DWARF records.
set -euo pipefail
out=$(realpath "${1:?usage: build.sh OUTPUT_FOLDER}")

opencl() { # NAME SOURCE DEVICE OPTIONS
  $OCLOC compile -q -file "$2" -device "$3" -options "$4 -I ." -o "$out/$1"
}
legacy() { # DEVICE
  $OCLOC_LEGACY compile -q -file basic.cl -device "$1" --format patchtokens -options "-g -I ." \
    -output legacy -output_no_suffix -out_dir "$scratch"
  cp "$scratch/legacy" "$out/basic-$1-legacy.bin"
  cp "$scratch/legacy.dbg" "$out/basic-$1-legacy.dbg"
}
sycl() { # NAME DEVICES FLAGS_AND_SOURCES...
  $ICPX -fsycl -fsycl-targets=spir64_gen -fPIC -shared -g -Xs "-device $2" -o "$1" "${@:3}"
  mv "$1" "$out"
}

scratch=$(mktemp -d)
for device in tgllp dg2 pvc bmg ptl; do opencl "basic-$device.zebin" basic.cl "$device" -g; done
opencl basic-bmg-O0.zebin basic.cl bmg "-g -cl-opt-disable"
opencl basic-bmg-lines.zebin basic.cl bmg -gline-tables-only
opencl basic-bmg-nodebug.zebin basic.cl bmg ""
opencl basic-fat.ar basic.cl dg2,pvc,bmg -g
opencl twins-bmg.zebin twins.cl bmg -g
opencl paths-bmg.zebin paths.cl bmg -g
legacy skl
legacy dg2
sycl gemm-bmg.so bmg -O2 gemm.cpp smooth.cpp
sycl gemm-bmg-O0.so bmg -O0 gemm.cpp smooth.cpp
sycl gemm-dwarf5-relative.so bmg -O2 -gdwarf-5 -fdebug-prefix-map=/home/ci/app=. gemm.cpp smooth.cpp
sycl gemm-host-prefix.so bmg -O2 -fdebug-compilation-dir=buildhost:/home/ci/app gemm.cpp smooth.cpp
sycl gemm-split.so bmg -O2 -fsycl-device-code-split=per_kernel gemm.cpp smooth.cpp
sycl gemm-new-driver.so bmg -O2 --offload-new-driver gemm.cpp smooth.cpp
sycl esimd-bmg.so bmg -O2 esimd.cpp

# Builds for the gates and for twins, and files that people send by mistake.
object() { $ICPX -fsycl -fsycl-targets=spir64_gen -fPIC -O2 -c "$@"; }
link() { $ICPX -fsycl -fsycl-targets=spir64_gen -shared -O2 -Xs "-device bmg" -o "$1" "${@:2}" && mv "$1" "$out"; }
link gemm-release.so -fPIC gemm.cpp smooth.cpp
mkdir -p next && cp -r include smooth.cpp next
sed '/An unnamed kernel/i\  q.parallel_for(sycl::nd_range<1>(n, 16), [=](sycl::nd_item<1> item) { c[item.get_global_id(0)] = 0; });\n' gemm.cpp > next/gemm.cpp
(cd next && sycl gemm-inserted-kernel.so bmg -O2 gemm.cpp smooth.cpp)
object -g gemm.cpp smooth.cpp && object extra.cpp
link gemm-mixed.so -g gemm.o smooth.o extra.o
object -g extra.cpp -o extra-bitcode.o && mv extra-bitcode.o "$out"
object -g -fno-sycl-rdc -Xs "-device bmg" extra.cpp -o extra-no-rdc.o && mv extra-no-rdc.o "$out"
objcopy --only-keep-debug "$out/gemm-bmg.so" "$out/gemm-bmg.so.debug"
sycl gemm-fat-compressed.so pvc,bmg -O2 --offload-compress gemm.cpp smooth.cpp
$ICPX -fsycl -fPIC -shared -g -s -O2 -o gemm-jit.so gemm.cpp smooth.cpp && mv gemm-jit.so "$out"

sycl large.so bmg -O2 -DCOUNT=200 large.cpp
extract() { objcopy -O binary --only-section=__CLANG_OFFLOAD_BUNDLE__sycl-spir64_gen "$out/$1" "$2"; }
extract gemm-bmg.so "$out/gemm-bmg.zebin"
extract large.so "$scratch/large" && rm "$out/large.so"
zstd -q -19 "$scratch/large" -o "$out/large-bmg.zebin.zst"

derive=$(dirname "$0")/tools/derive.py
for form in zlib zstd zdebug; do "$derive" $form "$out/gemm-bmg.zebin" "$out/gemm-bmg-$form.zebin"; done
gzip -9n < "$out/gemm-bmg.zebin" > "$out/gemm-bmg.zebin.gz"
zstd -q -19 "$out/gemm-bmg.zebin"
