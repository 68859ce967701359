#!/usr/bin/env bash
# Compiles memory.cl for one device of each generation. $OCLOC names the compiler. Run it in this folder.
set -euo pipefail
build() { # DEVICE OPTIONS
  $OCLOC compile -q -file memory.cl -device "$1" -options "-g $2" -o "modules/$1.zebin"
  zstd -q -19 -f --rm "modules/$1.zebin"
}
for device in tgllp dg2 mtl; do build $device -DIMAGES; done
for device in bmg ptl nvl-p; do build $device "-DIMAGES -DMATRIX"; done
for device in pvc cri; do build $device -DMATRIX; done
