#!/usr/bin/env bash
# check_install.sh PYTHON TORCH_VERSION: install the last commit with no extras, from a
# wheel and from a git URL, outside the checkout, and run the demo from each. Then run
# the tests from the unpacked sdist.
set -euo pipefail
root=$PWD scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone -q "$root" "$scratch/clone"
"$1" -m build --outdir "$scratch/dist" "$scratch/clone" >/dev/null
bash tools/make_venv.sh "$1" "$scratch/env" "$2"
cd "$scratch"
for source in dist/*.whl "git+file://$root"; do
  env/bin/python -m pip install -q "$source"
  env/bin/skcpm demo | grep "A better model could remove"
  env/bin/python -m pip uninstall -qy skcpm
done
tar -xzf dist/*.tar.gz
cd skcpm-*/
../env/bin/python -m pip install -q -e ".[test]"
../env/bin/pytest -q -n auto
