# What .ci/run and .ci/full share.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export GENSEG_DATA=${GENSEG_DATA:-$(realpath ../shared/data)}

step() {
    printf '\n== [%d s] %s\n' "$SECONDS" "$*"
    "$@"
}

# use_python NAME REQUIREMENTS puts an environment with those packages first on the path.
use_python() {
    local environment=${CARGO_TARGET_DIR:-$PWD/target}/python-$1
    [[ -d $environment ]] || python3 -m venv "$environment"
    export PATH=$environment/bin:$PATH
    step pip install --quiet --no-compile --disable-pip-version-check --requirement "$2"
}
