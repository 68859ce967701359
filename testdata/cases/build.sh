#!/usr/bin/env bash
# Compiles src/ into modules/. It takes the variables of ../build.sh and ../tools/null-gpu, and no GPU.
# Run it from a copy of src/ at /home/ci/app.
set -euo pipefail
out=$(realpath "${1:?usage: build.sh OUTPUT_FOLDER}") here=$(dirname "$(realpath "$0")")
aot=(-fsycl -fsycl-targets=spir64_gen -fPIC -g -O2)
library() { $ICPX "${aot[@]}" -shared -s -Xs "-device $2" -o "$1" "${@:3}" && mv "$1" "$out"; }
object() { $ICPX "${aot[@]}" -c -o "$1" "${@:2}"; }
opencl() { $OCLOC compile -q -file warp.cl -device "$2" -options "$3" -o "$out/$1"; }
# The program, and what the driver and the SYCL runtime keep after it ran.
run() { # NAME FLAGS_AND_SOURCES...
  $ICPX -fsycl -g -s -o "$1" "${@:2}"
  mkdir -p "$out/$1-run"/{driver-cache,sycl-cache} && mv "$1" "$out"
  NEO_CACHE_PERSISTENT=1 NEO_CACHE_DIR=$out/$1-run/driver-cache SYCL_CACHE_PERSISTENT=1 SYCL_CACHE_DIR=$out/$1-run/sycl-cache \
    ONEAPI_DEVICE_SELECTOR=level_zero:gpu "$here/../tools/null-gpu" pvc "$out/$1"
}

library names.so bmg names.cpp

object tile.o tile.cpp -DTILE=4 -DSIMD=16
object tile-spill.o tile.cpp -DTILE=16 -DSIMD=16
object tile-wide.o tile.cpp -DTILE=4 -DSIMD=32
object bodies.o bodies.cpp
object bodies-reduction.o bodies.cpp -DREDUCTION
library ci-base.so bmg tile.o bodies.o
library ci-reduction.so bmg tile.o bodies-reduction.o
library ci-spill.so bmg tile-spill.o bodies-reduction.o
library ci-simd32.so bmg tile-wide.o bodies-reduction.o

run jit-O0 -O0 main.cpp shade.cpp
run jit-registers -O2 -DTILE=12 -DSIMD=16 main.cpp shade.cpp tile.cpp

library shade-embed-source.so bmg -gdwarf-5 -gembed-source shade.cpp
mkdir -p src build/src && cp shade.cpp src
(cd build/src && library shade-prefix-map.so bmg -ffile-prefix-map=/home/ci/app=. /home/ci/app/src/shade.cpp)
library esimd-two-units.so bmg esimd_caller.cpp esimd_callee.cpp

opencl warp-cri.zebin cri -g
opencl warp-cri-release.zebin cri ""
opencl warp-devices.ar acm-g10,acm-g11,tgl,mtl-u,arl-h,bmg-g21 -g
$OCLOC_LEGACY compile -q -file warp.cl -device tgllp --format zebin -options -g -output warp-ocloc22 -output_no_suffix
mv warp-ocloc22 "$out/warp-ocloc22.zebin"
"$here/../tools/null-gpu" bmg "${LOAD_MODULE:?the executable made from ../tools/load_module.c}" \
  "$here/../modules/gemm-bmg.zebin" "$here/../modules/gemm-bmg-loaded.zebin"

# Some files of the compiler's dump.
IGC_ShaderDumpEnable=1 IGC_DumpToCustomDir=$PWD/dump $OCLOC compile -q -file "$here/../src/twins.cl" -device bmg -options -g -o twins
mkdir -p "$out/dump" && cp dump/*.{progbin,spv} dump/*_0001.{elf,dbg,dat} dump/*_0002.elf "$out/dump"

# ONEDPL is the include folder of the PyPI package onedpl-devel.
$ICPX -I"${ONEDPL:?}" -fsycl -fsycl-device-only -fsyntax-only -w -Xclang -fsycl-int-header=names.h onedpl_names.cpp
grep -o '"_ZTS[^"]*"' names.h | tr -d '"' | sort -u | zstd -19 -f -o "$here/onedpl-names.txt.zst"

zstd -19 --rm -f "$out"/*.so "$out"/jit-O0 "$out"/jit-registers
