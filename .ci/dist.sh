#!/usr/bin/env bash
# dist.sh FOLDER VERSION OS/ARCH... writes an archive and a Python wheel for each platform.
set -euo pipefail
mkdir -p "$1"
out=$(cd "$1" && pwd) version=$2
shift 2
cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

for platform; do
  export CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/}
  name=dynainfer-$version-$GOOS-$GOARCH
  go build -trimpath -ldflags=-s -o "$stage/$name/" ./cmd/dynainfer
  cp -R LICENSE ./*.md docs "$stage/$name"
  mkdir "$stage/$name/testdata"
  cp -R testdata/plans "$stage/$name/testdata"
  # The program contains its dependencies, whose licences ask to go with it.
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/dynainfer | sort -u |
    while read -r module folder; do
      printf '\n==== %s\n\n' "$module"
      find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' \) -exec cat {} +
    done >"$stage/$name/THIRD-PARTY-LICENSES"
  if [[ $GOOS == windows ]]; then
    (cd "$stage" && zip -qr - "$name") >"$out/$name.zip"
  else
    tar -czf "$out/$name.tar.gz" -C "$stage" "$name"
  fi
  echo "$name"
  "${PYTHON:-python3}" python/build_wheel.py "$out" "$version" "$platform" "$stage/$name"/dynainfer* \
    "$stage/$name"/{LICENSE,THIRD-PARTY-LICENSES}
done
