#!/usr/bin/env bash
# Builds and lints the CUDA variant of the library, the C ABI and the CLI; no GPU is needed. Then packs
# genseg-cuda.tar.xz, which checks and times the networks on any machine with a GPU (see docs/cuda.md).
#
# CUDA_COMPUTE_CAP is the oldest GPU to serve, as 80 for an A100. Without nvcc on the path, CUDA 13 is
# installed from conda-forge with micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
export CUDA_COMPUTE_CAP=${CUDA_COMPUTE_CAP:-80} CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target/cuda}

if ! command -v nvcc >/dev/null; then
    toolkit=$CARGO_TARGET_DIR/toolkit
    [ -d "$toolkit" ] || micromamba create --yes --quiet --prefix "$toolkit" --channel conda-forge \
        cuda-version=13.0 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-driver-dev \
        cuda-nvrtc-dev libcublas-dev libcurand-dev cuda-cccl
    home=$toolkit/targets/x86_64-linux
    export PATH=$toolkit/bin:$PATH CUDA_HOME=$home CUDA_ROOT=$home CUDA_PATH=$home
    export LIBRARY_PATH=$toolkit/lib:$home/lib/stubs
fi

options=(--release --locked --features cuda)
cargo clippy "${options[@]}" --all-targets -- --deny warnings
cargo rustc "${options[@]}" --lib --crate-type cdylib
cargo build "${options[@]}" --bin genseg
benchmark=$(cargo build "${options[@]}" --bench network --message-format json |
    sed -n 's/.*"executable":"\([^"]*network-[^"]*\)".*/\1/p')

bundle=$CARGO_TARGET_DIR/genseg-cuda
mkdir -p "$bundle"
cp --parents benches/peers/{network*,timing}.py examples/sample.jpg "$bundle"
strip "$benchmark" -o "$bundle/network"
strip "$CARGO_TARGET_DIR/release/genseg" -o "$bundle/genseg"
# A dictionary that spans both programs stores what they share once.
XZ_OPT=--lzma2=preset=1,dict=96MiB tar --create --xz --file "$bundle.tar.xz" --directory "$CARGO_TARGET_DIR" genseg-cuda
echo "Built $CARGO_TARGET_DIR/release/{genseg,libgenseg.so} and $bundle.tar.xz"
