#!/usr/bin/env bash
# Checks the three ways in from outside the checkout: go install from a clone,
# a release archive, and a module that vendors the library. Follows the library's first steps too.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=.ci/lib.sh
source .ci/lib.sh
module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CGO_ENABLED=0 GOFLAGS=-trimpath

git clone -q . "$work/clone"
cd "$work"
GOBIN=$work/bin go install -C clone ./cmd/dynainfer
clone/.ci/dist.sh dist test "$(go env GOOS)/$(go env GOARCH)"
tar -xzf dist/*.tar.gz
for program in bin/dynainfer dynainfer-test-*/dynainfer; do
  "$program" demo >demo.txt
  grep 'ARI 1.000' demo.txt || fail "$program: the demo did not find the labels"
done

mkdir first
sed -n '/^go mod /s#PATH/TO/CLONE#../clone#p; /^go mod init/p' clone/docs/library.md | (cd first && sh -e)
sed -n '/^package main$/,/^```$/p' clone/docs/library.md | sed '$d' >first/main.go
printed=$(cd first && go mod tidy && go run .)
grep -xF "	// $printed" first/main.go || fail "the library's first program prints $printed"

mkdir user
cd user
cat >main.go <<GO
package main

import (
	"$module/dynainfer"
	"$module/kernels"
	_ "$module/nn"
	_ "$module/ode"
)

func main() { println(kernels.Tier(), dynainfer.ARI([]int{0, 0, 1}, []int{1, 1, 0})) }
GO
go mod init example.com/user
go mod edit -replace "$module=../clone"
go mod tidy
go mod vendor
go run -mod=vendor .
extra=$(awk '/^# / { print $2 }' vendor/modules.txt |
  grep -vxF -e "$module" -e github.com/klauspost/cpuid/v2 -e golang.org/x/sys -e gonum.org/v1/gonum || true)
[[ -z $extra ]] || fail "vendoring the library also brings: $extra"
