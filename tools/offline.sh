#!/usr/bin/env bash
# Stages in .offline/ what a machine with no network may lack: libdeflate, PCRE2, Blosc,
# libarchive, Boost's headers, and the wheels of the tests for its Python (OFFLINE_PYTHON, 3.12 by default).
source "$(dirname "$0")/common.sh"
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir "$staging"/{include,lib,wheels}

# The shared libarchive brings 35 MB of XML and Unicode libraries, for formats that scpipe doesn't
# read. So a linker script names the static one, and what its tar and zip readers need.
link_script() {
  local name=$1 folder=$2 file
  shift 2
  cp "$folder/$name.a" "$staging/lib/$name-own.a"
  for file; do cp --dereference "$folder/$file" "$staging/lib"; done
  echo "GROUP($name-own.a $* -lz)" > "$staging/lib/$name.a"
}

# Both kinds run on other distributions: conda-forge builds against an old C library, and Debian's
# static archives are linked on the machine itself.
if [[ -d $deps/conda-meta ]]; then
  headers=$deps/include
  for library in libdeflate.so.0 libpcre2-8.so.0 libblosc.so.1 liblz4.so.1 libsnappy.so.1; do
    cp --dereference "$deps/lib/$library" "$staging/lib"
    ln -s "$library" "$staging/lib/${library%.*}"
  done
  link_script libarchive "$deps/lib" libbz2.so.1.0 liblzma.so.5 libzstd.so.1 libcrypto.so.3
else
  headers=/usr/include
  libraries=/usr/lib/$(uname -m)-linux-gnu
  apt_install lib{acl1,archive,blosc,boost,bz2,deflate,lz4,lzma,pcre2,snappy,zstd}-dev nettle-dev
  cp "$libraries"/{libdeflate,libpcre2-8}.a "$staging/lib"
  link_script libarchive "$libraries" lib{bz2,lzma,zstd,nettle,acl}.a
  link_script libblosc "$libraries" lib{lz4,snappy,zstd}.a
fi
cp "$headers"/{libdeflate,pcre2,blosc,blosc-export,archive,archive_entry}.h "$staging/include"

# Of Boost's 180 MB, only what scpipe includes, and its settings for other compilers.
grep --recursive --no-filename '^#include <boost/' io kernels |
  "${CXX:-c++}" -std=c++20 -M -I "$headers" -x c++ - | grep --only-matching '/boost/[^ ]*' |
  (cd "$headers" && sed 's|^/||' | xargs cp --parents --recursive -t "$staging/include" boost/config)

platforms=()
for tag in manylinux2014 manylinux_2_{17,24,27,28}; do
  platforms+=(--platform "${tag}_$(uname -m)")
done
python3 -m pip download --quiet --no-deps --only-binary :all: "${platforms[@]}" \
  --python-version "${OFFLINE_PYTHON:-3.12}" --requirement tools/requirements/offline.txt \
  --dest "$staging/wheels"

rm -rf .offline
mkdir .offline
mv "$staging"/* .offline
say "staged $(du -sh .offline | cut -f1) in .offline/: copy it with the sources, without .deps/ and build/"
