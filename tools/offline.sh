#!/usr/bin/env bash
# Stages in .offline/ what a machine with no network may lack: libdeflate, PCRE2, Boost.Math,
# and the wheels of the tests for its Python (OFFLINE_PYTHON, 3.12 by default).
source "$(dirname "$0")/common.sh"
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir "$staging"/{include,lib,wheels}

# Both kinds run on other distributions: conda-forge builds against an old C library, and Debian's
# static archives are linked on the machine itself.
if [[ -d $deps/conda-meta ]]; then
  headers=$deps/include
  cp "$deps"/include/{libdeflate,pcre2}.h "$staging/include"
  for library in libdeflate libpcre2-8; do
    cp --dereference "$deps/lib/$library.so.0" "$staging/lib"
    ln -s "$library.so.0" "$staging/lib/$library.so"
  done
else
  headers=/usr/include
  apt_install libboost-dev libdeflate-dev libpcre2-dev
  cp /usr/include/{libdeflate,pcre2}.h "$staging/include"
  cp /usr/lib/"$(uname -m)"-linux-gnu/{libdeflate,libpcre2-8}.a "$staging/lib"
fi

# Of Boost's 180 MB, only what the kernels include, and its settings for other compilers.
grep --recursive --no-filename '^#include <boost/' kernels |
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
