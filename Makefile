# Needs only Go and make. `make interop` also needs a JDK, Maven, Python and Node.js;
# `make browser` needs Chromium and Node.js; `make lint` needs Python and Node.js.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
TOOLS   := $(CURDIR)/bin/tools
MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod e2e/*/go.mod))
CONSOLE := node/internal/admin/console
TAGS    := interop,soak,browser

# RACE=1 runs the tests, and the brokers that they start, under the race detector.
GOTEST := $(if $(RACE),CGO_ENABLED=1 go test -race,CGO_ENABLED=0 go test) -count 1 -timeout 20m

FAULTS ?= 500

.PHONY: build run test interop browser lint generate soak bench dist check-deploy clean

build:
	CGO_ENABLED=0 go build -ldflags '-s -w -X main.version=$(VERSION)' -o bin/skein ./cmd/skein

run: build
	bin/skein dev

test:
	$(GOTEST) ./...

interop:
	$(GOTEST) -tags interop ./e2e/interop/...

browser:
	$(GOTEST) -tags browser ./e2e/console

soak:
	CGO_ENABLED=0 go test -tags soak -count 1 -timeout 0 -v -run Soak ./e2e/faults -faults $(FAULTS) $(if $(SEED),-seed $(SEED))

bench: build
	CGO_ENABLED=0 go run -C e2e/bench . -skein $(CURDIR)/bin/skein $(ARGS)

dist:
	VERSION=$(VERSION) deploy/dist.sh

check-deploy:
	deploy/check.sh

lint: $(TOOLS)/golangci-lint $(TOOLS)/buf
	$(TOOLS)/buf lint
	$(TOOLS)/buf format --diff --exit-code
	for module in $(MODULES); do \
		(cd $$module && export CGO_ENABLED=0 && go vet -tags $(TAGS) ./... && $(TOOLS)/golangci-lint run ./...) || exit 1; \
	done
	cd $(CONSOLE) && npm ci --no-audit --no-fund && npm run --silent lint
	e2e/interop/stomp/lint.sh

generate: $(TOOLS)/buf $(TOOLS)/protoc-gen-go $(TOOLS)/protoc-gen-go-grpc
	PATH="$(TOOLS):$$PATH" buf generate

# Tools are pinned here, and stay out of go.mod.
package.buf                := github.com/bufbuild/buf/cmd/buf@v1.75.0
package.golangci-lint      := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
package.protoc-gen-go      := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
package.protoc-gen-go-grpc := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

$(TOOLS)/%:
	CGO_ENABLED=0 GOBIN=$(TOOLS) go install $(package.$*)

clean:
	rm -rf bin dist
