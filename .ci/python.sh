#!/usr/bin/env bash
# Builds the wheel, and tests it in a new environment outside the checkout. That borrows NumPy,
# pandas, scikit-learn, SciPy, SymPy and pytest from $PYTHON. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
root=$PWD work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
if [[ -z ${PYTHON:-} ]]; then
  provide_python
  export PYTHON=$python_tools/bin/python
fi

.ci/dist.sh "$work" test "$(go env GOOS)/$(go env GOARCH)"
cd "$work"
"$PYTHON" -m venv --system-site-packages --without-pip env
env/bin/python -m pip install -q --no-index ./*.whl
env/bin/dynainfer --version
[[ $(env/bin/python -c 'import dynainfer; print(dynainfer.__file__)') == "$PWD"/env/* ]] || fail "the wheel is not what Python imports"
PATH=$PWD/env/bin:$PATH PYTHONDONTWRITEBYTECODE=1 python -m pytest -q -p no:cacheprovider "$root/python" "$@"
