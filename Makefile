export CGO_ENABLED := 0
GO := go
BUILD := $(GO) build -trimpath -ldflags='-s -w'
DEPENDENCY_DIR := $(shell scripts/test-dependency-dir)
export PATH := $(PATH):$(DEPENDENCY_DIR)/lint/bin:$(DEPENDENCY_DIR)/conda/bin

.PHONY: build test race coverage lint cross bench guests docs manual release clean

build:
	$(BUILD) -o bin/cordon ./cmd/cordon

# PACKAGES selects packages, as in `make test PACKAGES=./internal/e2e/network`.
test:
	@scripts/test-suite all $(PACKAGES)

race:
	@scripts/test-suite race $(PACKAGES)

coverage:
	@scripts/test-suite ci $(PACKAGES)

lint:
	$(GO) vet -trimpath ./...
	GOFLAGS="$$($(GO) env GOFLAGS) -trimpath" golangci-lint run

cross:
	GOOS=darwin GOARCH=arm64 $(GO) build -trimpath ./...

# ONLY selects benchmarks, as in `make bench ONLY='Start|Docker'`. The table and the plot are written to bin.
bench:
	mkdir -p bin && BENCH_OUTPUT="$(CURDIR)/bin" $(GO) test -trimpath -run '^$$' -bench '$(or $(ONLY),.)' -benchtime 1x -timeout 2h ./internal/bench

guests:
	for arch in amd64 arm64; do GOOS=linux GOARCH=$$arch $(BUILD) -o bin/guests/cordon-guest-linux-$$arch ./cmd/cordon-guest || exit; done

# Regenerates the committed documentation. A unit test fails when it is out of date.
docs:
	$(GO) run -trimpath ./internal/cli/gendocs reference docs/cli.md
	$(GO) run -trimpath ./internal/cli/gendocs/schemas

manual:
	$(GO) run -trimpath ./internal/cli/gendocs manual bin/manual

release:
	goreleaser release --snapshot --clean

clean:
	rm -rf bin dist
