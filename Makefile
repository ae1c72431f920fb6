VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo development)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
SEED      ?= 1

LINT_VERSION := 2.12.2
LINT         ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
TEMPL        := go run github.com/a-h/templ/cmd/templ

.PHONY: help build run demo test test-node sim bench lint generate verify dist db-reset

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/sluice
	go build -ldflags '-X main.version=$(VERSION)' -o bin/sluice ./cmd/server

run: build ## Start the server on embedded SQLite (flags go in ARGS)
	bin/sluice serve $(ARGS)

demo: build ## Start it with simulated providers and live traffic
	bin/sluice demo $(ARGS)

test: ## Run the tests; they say what they skip for want of PostgreSQL, Redis or Chromium
	go test $(TESTFLAGS) ./...
	cd sdktest && $(SDK_ENV) go test -count=1 .

test-node: ## Run the official Node SDKs against Sluice (needs Node 22)
	cd sdktest/node && npm install --no-package-lock && npm test

sim: ## Replay one run of the scheduler's simulation: make sim SEED=7
	go test ./limiter -run 'TestSimulation$$' -count=1 -v -seed $(SEED)

bench: build ## Run the benchmarks; ARGS picks some, and ARGS=--help lists them
	go run ./bench $(ARGS)

lint: ## Run go vet and golangci-lint
	go vet ./...
	$(LINT) run ./...
	cd sdktest && go vet ./... && $(LINT) run ./...

generate: ## Compile the templ files
	$(TEMPL) generate

verify: ## Check that templ's output and go.mod are current
	$(TEMPL) generate -check
	go mod tidy -diff

dist: ## Build static binaries for Linux and macOS in dist/
	for platform in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath \
			-ldflags '-s -w -X main.version=$(VERSION)' -o dist/sluice-$${platform%/*}-$${platform#*/} ./cmd/server || exit; \
	done

db-reset: ## Delete ./data: the embedded database, the journal and the secret key
	rm -rf data
