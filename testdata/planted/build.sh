#!/usr/bin/env bash
# Compiles src/ into modules/. No GPU is needed. OCLOC and ICPX are as in ../build.sh.
# Run it from a copy of src/ at /home/ci/app: that folder is what the DWARF records.
# Afterwards, ../tools/planted.py writes expected/.
set -euo pipefail
out=$(realpath "${1:?usage: build.sh OUTPUT_FOLDER}")
aot=(-fsycl -fsycl-targets=spir64_gen -fPIC -g)

library() { # NAME DEVICE LEVEL INPUT
  $ICPX "${aot[@]}" "-$3" -shared -s -Xs "-device $2" -o "$1" "$4"
  mv "$1" "$out"
}
sycl() { # SOURCE LEVEL DEVICES...
  local name=${1%.cpp} device
  $ICPX "${aot[@]}" "-$2" -c -o "$name-$2.o" "$1"
  for device in "${@:3}"; do
    library "$name-$device-$2.so" "$device" "$2" "$name-$2.o"
    zstd -qf -19 --rm "$out/$name-$device-$2.so"
  done
}
opencl() { # NAME SOURCE DEVICE OPTIONS
  $OCLOC compile -q -file "$2" -device "$3" -options "$4" -o "$out/$1"
}

opencl helper.zebin helper.cl bmg -g
opencl filters-dg2.zebin filters.cl dg2 "-g -I ."
opencl filters-ptl.zebin filters.cl ptl "-g -I ."
opencl filters-bmg-O0.zebin filters.cl bmg "-g -I . -cl-opt-disable"
opencl loops-tgllp.zebin loops.cl tgllp -g
opencl loops-pvc.zebin loops.cl pvc -g

$ICPX "${aot[@]}" -O2 -c planted.cpp
library planted-bmg.so bmg O2 planted.o
library planted-pvc.so pvc O2 planted.o
library hoisted.so bmg O2 hoisted.cpp

sycl layers.cpp O0 bmg
sycl layers.cpp O1 pvc
sycl layers.cpp O3 dg2
sycl groups.cpp O2 dg2 ptl
sycl explicit.cpp O2 pvc bmg
sycl invariant.cpp O1 pvc
sycl invariant.cpp O3 ptl
