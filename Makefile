# Only Go is needed for build, test, generate, bench, accuracy and the test-* targets
# other than test-arm64, test-race, test-slurm, test-install and test-python.
# ARGS goes to bench, compare, accuracy and test-python.
GO_PACKAGES_WITH_ASSEMBLY := ./kernels ./nn ./internal/linalg ./internal/lanes ./internal/dft
GO_PACKAGES_WITH_TIERS := $(GO_PACKAGES_WITH_ASSEMBLY) $(addprefix ./dynainfer/internal/,smooth model flow train)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
CROSS := darwin/arm64 windows/amd64 linux/riscv64 wasip1/wasm
VERSION = $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
TYPED_PYTHON := testdata/peers/peer_filter.py
FUZZTIME := 1m

.PHONY: build test lint generate bench compare accuracy dist cross fuzz clean \
	test-generated test-tiers test-purego test-arm64 test-race test-kill test-install test-slurm test-python

build:
	go build -o bin/ ./cmd/dynainfer

test:
	go test ./...

# A shared cache would replay findings under the paths of another checkout.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.lint-cache
lint:
	go vet ./...
	golangci-lint run --allow-parallel-runners ./...
	cd internal/asmgen && go vet . && golangci-lint run --allow-parallel-runners ./...
	ruff check --no-cache .
	mypy --strict --ignore-missing-imports --cache-dir=/dev/null $(TYPED_PYTHON)
	cd python && ruff format --no-cache --check . && mypy --cache-dir=/dev/null
	shellcheck .ci/run .ci/*.sh testdata/peers/run
	go mod tidy -diff

generate:
	go generate ./kernels

bench:
	go test ./dynainfer/internal/train ./kernels -run '^$$' -bench . $(ARGS)

compare:
	go run ./internal/compare $(ARGS)

accuracy:
	go run ./internal/accuracy $(ARGS)

dist:
	.ci/dist.sh dist $(VERSION) $(PLATFORMS)

# Nothing runs these builds, so they are not optimised.
cross:
	for platform in $(CROSS); do \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath -gcflags='all=-N -l -dwarf=false' -ldflags=-s -o /dev/null ./cmd/dynainfer || exit; \
	done

fuzz:
	for target in Table Arrays Model; do go test ./dynainfer/trajio -run '^$$' -fuzz Fuzz$$target -fuzztime $(FUZZTIME) || exit; done

test-generated:
	go test -C internal/asmgen -count=1 .

# The test cache does not see DYNAINFER_ISA, hence -count=1.
test-tiers: build
	for tier in generic avx2 avx512 neon; do \
		export DYNAINFER_ISA=$$tier; \
		bin/dynainfer --version || continue; \
		go test -count=1 $(GO_PACKAGES_WITH_TIERS) && go test -count=1 ./dynainfer -run SameBitsAtAny || exit; \
	done

# Either tag must leave no assembly of ours, and both must choose the same files. The packages
# above those with assembly then run the code that test-tiers runs on the generic tier.
test-purego:
	test -z "$$(go list -tags purego -f '{{join .SFiles ""}}' ./...)"
	files() { go list -tags $$1 -f '{{.GoFiles}} {{.SFiles}}' ./...; }; test "$$(files purego)" = "$$(files noasm)"
	go vet -tags purego ./dynainfer ./internal/processor $(GO_PACKAGES_WITH_ASSEMBLY)
	go test -tags purego $(GO_PACKAGES_WITH_ASSEMBLY)

# The skipped tests check algebra that is the same on every tier, and take minutes under emulation.
test-arm64:
	GOARCH=arm64 go test -trimpath -exec qemu-aarch64-static $(GO_PACKAGES_WITH_TIERS) \
		-skip '^Test(NormalEquationsMatchADenseJacobian|GradientsMatchFiniteDifferences|FinalObjectiveNeverRises)$$'

test-race:
	CGO_ENABLED=1 go test -race ./internal/parallel ./internal/sweep ./dynainfer/internal/flow
	CGO_ENABLED=1 go test -race ./internal/cli ./dynainfer/trajio -run 'Shards|Blocked|PackageCSV|FailedWrite|Faulty'
	CGO_ENABLED=1 go test -race ./dynainfer -run 'SameBitsAtAny|Concurren|InputsDrive'

test-kill:
	go test -count=1 -timeout 1h -v ./internal/cli -run KilledFits -kills 50 -kill-steps 4000

test-install:
	.ci/install.sh

test-python:
	.ci/python.sh $(ARGS)

test-slurm: build
	.ci/slurm.sh bin/dynainfer

clean:
	rm -rf bin dist .lint-cache
