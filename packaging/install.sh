#!/usr/bin/env bash
# Builds genseg's C library and installs it: shared and static, with headers, a pkg-config file and a CMake package.
# The installed folder can be moved. For Linux and other ELF systems, and (untested) macOS.
set -euo pipefail

if [[ $# -eq 0 || $1 == -* ]]; then
    cat >&2 <<'USAGE'
usage: packaging/install.sh PREFIX [CARGO_OPTION...]

  packaging/install.sh ~/.local
  packaging/install.sh /opt/genseg --no-default-features --features builtin-weights
  packaging/install.sh /opt/genseg --features cuda
USAGE
    exit 2
fi
prefix=$1
shift
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$prefix"/{include/genseg,lib/pkgconfig,lib/cmake/genseg}

version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml" | head -n 1)
# Releases of one series share an ABI. As in cargo, a series is 0.MINOR before 1.0, and MAJOR after.
series=$(sed -E 's/^(0\.[0-9]+|[0-9]+).*/\1/' <<<"$version")

if [[ $(uname) == Darwin ]]; then
    link=libgenseg.dylib soname=libgenseg.$series.dylib shared=libgenseg.$version.dylib
    linker_options=-install_name,@rpath/$soname strip_shared=-x strip_static=-S
else
    link=libgenseg.so soname=libgenseg.so.$series shared=libgenseg.so.$version
    # Freed worker threads end in their own time, so dlclose must not unmap their code.
    linker_options=-soname,$soname,-z,nodelete strip_shared=--strip-unneeded strip_static=--strip-debug
fi

cargo rustc --manifest-path "$root/Cargo.toml" --release --locked --lib --features capi "$@" \
    --crate-type cdylib,staticlib --color never --message-format json-render-diagnostics \
    -- -C "link-arg=-Wl,$linker_options" --print native-static-libs 2>&1 >"$work/built" | tee "$work/log" >&2
built=$(sed -n 's|.*"\([^"]*\)/libgenseg\.a".*|\1|p' "$work/built")
system_libraries=$(sed -n 's/.*native-static-libs: //p' "$work/log")

install -m 755 "$built/$link" "$prefix/lib/$shared"
install -m 644 "$built/libgenseg.a" "$prefix/lib"
"${STRIP:-strip}" $strip_shared "$prefix/lib/$shared"
"${STRIP:-strip}" $strip_static "$prefix/lib/libgenseg.a"
ln -sf "$shared" "$prefix/lib/$soname"
ln -sf "$soname" "$prefix/lib/$link"
install -m 644 "$root"/include/genseg.{h,hpp} "$prefix/include"
install -m 644 "$root"/include/genseg/*.hpp "$prefix/include/genseg"

for template in "$root"/packaging/*.in; do
    file=$work/$(basename "$template" .in)
    sed -e "s|@VERSION@|$version|g; s|@SERIES@|$series|g; s|@SHARED@|$shared|g; s|@SONAME@|$soname|g" \
        -e "s|@SYSTEM_LIBRARIES@|$system_libraries|g" "$template" >"$file"
done
install -m 644 "$work"/*.pc "$prefix/lib/pkgconfig"
install -m 644 "$work"/*.cmake "$prefix/lib/cmake/genseg"
mkdir -p "$prefix/share/doc/genseg"
install -m 644 "$root/LICENSE" "$root/models/NOTICE" "$prefix/share/doc/genseg"
echo "Installed genseg $version in $prefix" >&2
