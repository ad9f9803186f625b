# shellcheck shell=bash
# What the scripts in this folder share.

PATH=$PATH:/usr/sbin
# shellcheck disable=SC2034
slurm_programs=(slurmctld:slurmctld slurmd:slurmd sbatch:slurm-client munged:munge ss:iproute2)

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# need PROGRAM:PACKAGE... installs the Debian packages of the programs that are missing.
need() {
  local pair missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  for pair; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# shellcheck disable=SC2034
linters=${XDG_CACHE_HOME:-$HOME/.cache}/dynainfer-linters
python_tools=${XDG_CACHE_HOME:-$HOME/.cache}/dynainfer-python

# provide FOLDER PACKAGE[=VERSION]... adds the conda-forge packages that a folder lacks, and keeps those that it has.
provide() {
  local folder=$1 package missing=()
  for package in "${@:2}"; do
    compgen -G "$folder/conda-meta/${package%%=*}-[0-9]*.json" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  mkdir -p "$folder/conda-meta"
  touch "$folder/conda-meta/history"
  micromamba install -y -p "$folder" -c conda-forge "${missing[@]}" >/dev/null # -q would hide its errors
}

# The oldest Python that the package supports. mypy is here, and not with the linters, because it needs NumPy's types.
provide_python() {
  provide "$python_tools" python=3.11 pip numpy pandas scikit-learn scipy sympy pytest mypy=2.3.0
}
