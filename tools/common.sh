# shellcheck shell=bash
# Sourced by the scripts in this folder, which then run in the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
deps=$PWD/.deps
export PATH=$deps/bin:$PATH
# With paths relative to this folder, ccache serves every clone.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$PWD}
# Without these, ccache passes over whatever uses a precompiled header.
export CCACHE_SLOPPINESS=${CCACHE_SLOPPINESS:-pch_defines,time_macros}
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

say() { echo "scpipe: $*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" > /dev/null; }

# up_to_date STEP FILE...: was STEP last done with these very files? mark_done records that it was.
fingerprint() { { realpath "$deps"; cat "$@"; } | cksum; }
up_to_date() { [[ -f $deps/done/$1 && $(< "$deps/done/$1") == "$(fingerprint "${@:2}")" ]]; }
mark_done() { mkdir -p "$deps/done" && fingerprint "${@:2}" > "$deps/done/$1"; }

# CMake remembers where it found each library.
forget_found_libraries() { rm -f build/CMakeCache.txt build-*/CMakeCache.txt; }

conda_client() {
  local name
  for name in micromamba mamba conda; do
    command -v "$name" && return
  done
  return 1
}

# conda_install PREFIX SPEC...: adds conda-forge packages to PREFIX, which is made if need be.
conda_install() {
  local client verb=create
  client=$(conda_client) || die "this needs micromamba, mamba or conda on PATH"
  [[ -d $1/conda-meta ]] && verb=install
  "$client" "$verb" --yes --quiet --override-channels --channel conda-forge \
    --prefix "$(realpath --canonicalize-missing "$1")" "${@:2}"
}

# apt_install PACKAGE...: installs those that are missing, as root or with sudo.
apt_install() {
  local package missing=() as_root=()
  have apt-get || { say "no apt-get here to install: $*"; return 1; }
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    have sudo || { say "ask an administrator to install: ${missing[*]}"; return 1; }
    as_root=(sudo)
  fi
  say "installing with apt: ${missing[*]}"
  # One unreachable third-party source fails the update, though the others are usable.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" > /dev/null
}

# configure FOLDER [OPTION...]: runs CMake, with Ninja and ccache where they exist, and CMAKE_ARGS.
configure() {
  local options
  read -ra options <<< "${CMAKE_ARGS:-}"
  if have ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  if have ccache; then
    export CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER-ccache}
    export CMAKE_CUDA_COMPILER_LAUNCHER=${CMAKE_CUDA_COMPILER_LAUNCHER-ccache}
  fi
  cmake -B "$1" "${options[@]}" "${@:2}"
}
