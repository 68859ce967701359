#!/bin/bash
# Writes a Python wheel and a tar archive to dist/. Each holds both executables, which need only glibc 2.17.
# It needs Rust, and `pip install maturin ziglang`. Zig is the linker that can aim at an old glibc.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch" wheel-data' EXIT

build_wheel() { # FOLDER [MATURIN_FLAGS...]
    maturin build --release --locked --strip --zig --compatibility manylinux2014 --out "$1" "${@:2}"
    python3 -m zipfile --extract "$1"/*.whl "$1/unpacked"
}

(cd ../crates/dpc-symbolizer && build_wheel "$scratch/symbolizer" --bindings bin)
install -D --target-directory wheel-data/scripts "$scratch"/symbolizer/unpacked/*.data/scripts/*
build_wheel "$scratch/both"

wheel=$(basename "$scratch"/both/*.whl)
version=$(cut -d- -f2 <<< "$wheel")
archive=dwarf-parser-check-$version-$(uname -m)-linux
install -D --target-directory "$scratch/$archive" "$scratch"/both/unpacked/*.data/scripts/*
cp ../LICENSE "$scratch/$archive"

rm -rf ../dist
mkdir ../dist
cp "$scratch/both/$wheel" ../dist
tar --create --gzip --owner 0 --group 0 --file "../dist/$archive.tar.gz" --directory "$scratch" "$archive"
ls ../dist
