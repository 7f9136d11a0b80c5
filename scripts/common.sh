# shellcheck shell=bash
# Sourced by the scripts beside it: installs what is missing, and builds.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
release=$root/build/release
venv=$root/.venv

core_packages=(clang-19 cmake ninja-build flatbuffers-compiler libflatbuffers-dev libfmt-dev
  libhwy-dev libprotozero-dev libxxhash-dev)
command_packages=(libcli11-dev libexif-dev libstb-dev libturbojpeg0-dev libzip-dev
  nlohmann-json3-dev pkg-config)
python_packages=(python3-dev python3-venv)
test_packages=(libgtest-dev librapidcheck-dev)

step() { printf '\n== %s\n' "$*" >&2; }

# install_packages DEBIAN_PACKAGE...
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Assuming the equivalents of these are installed: $*" >&2
    return
  fi
  local package architecture missing=() as_root=()
  for package; do
    # A bare name would also match another architecture's copy.
    [[ $package == *:* ]] && architecture=${package#*:} || architecture=$(dpkg --print-architecture)
    dpkg-query -W -f '${db:Status-Status} ${Architecture}\n' "$package" 2>/dev/null |
      grep -xE "installed (all|$architecture)" >/dev/null ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  step "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# install_arm64_packages DEBIAN_PACKAGE...: beside this machine's own, to link against.
install_arm64_packages() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  dpkg --print-foreign-architectures | grep -x arm64 >/dev/null ||
    "${as_root[@]}" dpkg --add-architecture arm64
  install_packages "${@/%/:arm64}"
}

# prepare_venv FOLDER GROUP: a virtual environment with a dependency group of pyproject.toml.
prepare_venv() {
  [[ -x $1/bin/pip ]] || python3 -m venv "$1"
  local install=("$1/bin/python" -m pip install --quiet --disable-pip-version-check)
  "${install[@]}" 'pip>=25.1' >&2 # The first with --group.
  "${install[@]}" --group "$root/pyproject.toml:$2" >&2
}

# configure PRESET [CMAKE_OPTION...]
configure() { cmake -S "$root" --preset "$@" >/dev/null; }

# build PRESET [TARGET...]
build() {
  step "Building $*"
  local targets=("${@:2}")
  cmake --build "$root/build/$1" --target "${targets[@]:-all}" >&2
}

# The library and the command alone. A later build_with_python reuses their objects.
build_command() {
  install_packages "${core_packages[@]}" "${command_packages[@]}"
  configure release -DISOBIT_BUILD_{BENCH,PYTHON,TESTS}=OFF
  build release
}

# build_with_python GROUP [TARGET...]: afterwards `python` is that of .venv, has the dependency
# group, and imports the package just built.
build_with_python() {
  install_packages "${core_packages[@]}" "${command_packages[@]}" "${python_packages[@]}" \
    "${test_packages[@]}"
  prepare_venv "$venv" "$1"
  configure release -DPython_EXECUTABLE="$venv/bin/python"
  build release isobit_python "${@:2}"
  export PATH=$venv/bin:$PATH PYTHONPATH=$release/python:$root
}
