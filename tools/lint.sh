#!/usr/bin/env bash
# tools/lint.sh [PATH...]: runs every linter on those files and folders, by default on all.
source "$(dirname "$0")/common.sh"

linters=$deps/lint
if ! up_to_date lint tools/requirements/lint.txt; then
  say "installing the linters in .deps/lint/"
  python -m venv "$linters"
  "$linters/bin/python" -m pip install --quiet --requirement tools/requirements/lint.txt
  mark_done lint tools/requirements/lint.txt
fi
PATH=$linters/bin:$PATH

sources=$(git ls-files --cached --others --exclude-standard -- "$@")
[[ -n $sources ]] || die "no source files in: $*"
failed=()

# check PATTERN COMMAND...: runs COMMAND on the sources whose path matches the Perl PATTERN.
check() {
  local files
  mapfile -t files < <(grep -P "$1" <<< "$sources")
  ((${#files[@]} == 0)) || "${@:2}" "${files[@]}" || failed+=("$2")
}

# The page's modules are type-checked together, whichever are named.
check_page() {
  local tools=$deps/lint-web page=pipeline/report/page specs status=0
  if ! up_to_date lint-web tools/requirements/lint-web.txt; then
    conda_client > /dev/null || { say "without conda, the report's page is not checked"; return; }
    say "installing the linters in .deps/lint-web/"
    mapfile -t specs < <(grep -v '^#' tools/requirements/lint-web.txt)
    conda_install "$tools" "${specs[@]}" || return
    mark_done lint-web tools/requirements/lint-web.txt
  fi
  (cd "$page" && "$tools/bin/biome" check --error-on-warnings "${@#"$page/"}") || status=1
  CONDA_PREFIX=$tools PATH=$tools/bin:$PATH tsc --project "$page/jsconfig.json" || status=1
  return "$status"
}

check '\.(cpp|hpp|cu|cuh)$' clang-format --dry-run --Werror
check '\.py$' ruff check --quiet
check '\.py$' ruff format --quiet --check
check '^(?!tests/).*\.py$' mypy --python-executable "$deps/bin/python"
check '\.sh$|^\.ci/run$' shellcheck --external-sources --source-path SCRIPTDIR
check '^pipeline/report/page/.*\.(js|ts|css|json)$' check_page
tools/check_includes.py || failed+=(tools/check_includes.py)
configure build > /dev/null
check '\.(cpp|cu)$' tools/tidy.py build

((${#failed[@]} == 0)) || die "findings from: ${failed[*]}"
