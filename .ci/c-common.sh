# What .ci/c-quick and .ci/c-full share.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/moved
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
photo=$root/examples/sample.jpg
strict="-Wall -Wextra -Wpedantic -Werror"
sanitized="$strict -fsanitize=address,leak,undefined -fno-sanitize-recover=all"

fail() {
    echo "error: $*" >&2
    exit 1
}

need_packages() {
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) -ne $# ]]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
    fi
}

# Nothing may remember where the library was first put.
install_and_move() {
    [[ -d $prefix ]] && return
    packaging/install.sh "$work/installed"
    mv "$work/installed" "$prefix"
}

# cmake_build SOURCE BUILD FLAGS [CMAKE_OPTION...] builds a copy of SOURCE, outside the checkout.
cmake_build() {
    cp -r "$1" "$2"
    CFLAGS=$3 CXXFLAGS=$3 cmake -S "$2" -B "$2/build" -DCMAKE_PREFIX_PATH="$prefix" "${@:4}" >/dev/null
    cmake --build "$2/build" --parallel "${CARGO_BUILD_JOBS:-$(nproc)}"
}

# Runs a program that must report at least two regions.
finds_regions() {
    local output
    output=$("$@")
    echo "$output"
    grep -Eq '(^| )([2-9]|[1-9][0-9]+) regions' <<<"$output" || fail "$1 found no regions"
}

# run_examples C_FOLDER CPP_FOLDER
run_examples() {
    finds_regions "$1/segment" "$photo" "$work/labels.pgm"
    finds_regions "$2/stages" "$photo"
}

# run_tests NAME FLAGS [FILTER] builds tests/c_api in $work/NAME, runs it, and compares its results with Rust's.
run_tests() {
    cmake_build tests/c_api "$work/$1" "$2"
    ctest --test-dir "$work/$1/build" --output-on-failure --no-tests=error
    GENSEG_CPP_TESTS=$work/$1/build cargo test --release --test capi_agreement -- --ignored "${@:3}"
}
