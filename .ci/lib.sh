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
