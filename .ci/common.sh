# Sourced by the checks: goes to the checkout, and gives them a scratch folder and a few verbs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

checkout=$PWD
targets=${CARGO_TARGET_DIR:-$checkout/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
log=$scratch/log

fail() {
    printf 'FAIL  %s\n' "$1" >&2
    tail -n 80 "$log" >&2
    exit 1
}

# ends WHAT STATUS PATTERN COMMAND...: the command ends with that status, and a line that it prints
# matches the pattern.
ends() {
    local status=0
    "${@:4}" >"$log" 2>&1 || status=$?
    ((status == $2)) || fail "$1: the status is $status, not $2"
    grep -Eq -- "$3" "$log" || fail "$1: no line matches $3"
    echo "ok    $1"
}

# copy PACKAGE: copies the library and that package to $copy.
copy=$scratch/copy
copy() {
    rm -rf "$copy"
    mkdir -p "$copy/$1"
    cp -R Cargo.toml src "$copy"
    cp -R "$1"/Cargo.* "$1/src" "$copy/$1"
}

# plant FILE SED PACKAGE: as `copy`, with that edit to the file.
plant() {
    copy "$3"
    sed -E "$2" "$1" >"$copy/$1"
    : >"$log"
    ! cmp -s "$1" "$copy/$1" || fail "the fault $2 no longer applies to $1"
}
