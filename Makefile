PREFIX ?= /usr/local
# The last tag and what follows it; with no tag, the commit's time and name, so that later builds sort later.
DESCRIBE := git describe --abbrev=12 --dirty
VERSION ?= $(shell exec 2>/dev/null; $(DESCRIBE) --tags --match 'v[0-9]*' || { commit=$$($(DESCRIBE) --always --exclude '*') && \
	TZ=UTC git log -1 --no-show-signature --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-g$$commit; } || echo dev)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --no-show-signature --format=%ct 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
JS_TOOLS := typescript@7.1.2 oxlint@1.99.0 @types/node@20.19.43
# It drives the Chromium that is on PATH, and so needs no browser of its own.
PLAYWRIGHT := playwright-core@1.64.1
FUZZ ?= Fuzz
# Many tests build and drive the binary, whose source Go's cache of results does not watch.
TESTFLAGS ?= -count=1
FUZZTIME ?= 30s

# The race detector needs a C compiler. Without one the tests run all the same. It leaves out SQLite's translated C,
# which works in one connection's own memory, and would take most of its time.
WITH_RACE := -race '-gcflags=github.com/ncruces/go-sqlite3-wasm/...=-race=false -dwarf=false'
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),$(WITH_RACE))

# xterm.js's terminal fixtures are read in place, if they lie in a folder beside the checkout.
export PURSER_VT_FIXTURES ?= $(firstword $(abspath $(wildcard ../*/vt-fixtures)))

.PHONY: docs docs-check golden fixtures
.PHONY: build run demo picture test lint fuzz bench install dist clean

# The checkout's own state is left out, so that a commit gives the same bytes wherever it is built.
BUILDFLAGS := -trimpath -buildvcs=false
BUILD = CGO_ENABLED=0 go build $(BUILDFLAGS) -ldflags '-s -w -X main.version=$(VERSION)'

build:
	$(BUILD) -o bin/purser ./cmd/purser

run: build
	bin/purser

demo: build
	bin/purser demo

picture: build
	go run ./cmd/internal/picture -purser bin/purser -o docs/console.svg

test:
	go run ./cmd/internal/testreport $(RACE) -timeout 25m $(TESTFLAGS) ./...

bin/js/installed: PACKAGES := $(JS_TOOLS)
bin/playwright/installed: PACKAGES := $(PLAYWRIGHT)
bin/js/installed bin/playwright/installed: Makefile
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund $(PACKAGES)
	touch $@

$(GOLANGCI_LINT):
	$(AS_BUILT) GOBIN='$(abspath $(@D))' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)

# Each set of flags compiles every dependency once more, so the linter shares the tests', and the check for macOS is not optimised.
AS_TESTED = GOFLAGS="$(GOFLAGS) $(RACE)"
AS_BUILT := CGO_ENABLED=0 GOFLAGS='$(GOFLAGS) -trimpath'
FOR_MACOS := CGO_ENABLED=0 GOOS=darwin GOARCH=arm64

lint: bin/js/installed bin/playwright/installed $(GOLANGCI_LINT)
	bin/js/node_modules/.bin/oxlint --deny-warnings assets cmd docs
	bin/js/node_modules/.bin/tsc -p assets
	bin/js/node_modules/.bin/tsc -p cmd/internal/chromium
	$(AS_TESTED) $(GOLANGCI_LINT) run ./...
	mypy --strict --cache-dir /dev/null docs/examples
	$(FOR_MACOS) go vet -gcflags='all=-N -l -dwarf=false' ./...
	$(FOR_MACOS) go build -gcflags='all=-N -l -dwarf=false' -ldflags -w -o /dev/null ./cmd/purser

# docs writes the references from the code. docs-check fails if they, a quoted figure, a link or a command line is wrong.
docs:
	go test ./tui/internal/keys -run TestTheManualListsTheKeys -update
	go run ./cmd/internal/manual -write

docs-check:
	$(AS_BUILT) go test ./tui/internal/keys -run TestTheManualListsTheKeys
	$(AS_BUILT) go run ./cmd/internal/manual

# See docs/compatibility.md. Only BREAK=1 lets a line be removed or changed.
golden:
	go test ./cmd/internal/golden -run TestNothingPromisedHasChanged -record $(if $(BREAK),-break)

fixtures:
	go test ./cmd/purser -run TestEveryStoredFormatHasAFixture -generation '$(or $(GENERATION),$(error name one, as in GENERATION=2))'

# Every target whose name matches FUZZ, for FUZZTIME each. Go fuzzes only one at a time.
fuzz:
	@set -e; grep -rHE --include='*_test.go' '^func Fuzz' cmd daemon proto server tui | sed -E 's|/[^/]*:func (Fuzz[A-Za-z0-9_]*).*| \1|' | grep -E ' .*($(FUZZ))' | sort | \
	while read -r dir name; do \
		echo "$$name in $$dir"; \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x $(FUZZFLAGS) "./$$dir" </dev/null; \
	done

bench: build bin/playwright/installed
	go run ./cmd/purser-bench -purser bin/purser $(BENCHFLAGS)

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/purser '$(DESTDIR)$(PREFIX)/bin/purser.new'
	mv -f '$(DESTDIR)$(PREFIX)/bin/purser.new' '$(DESTDIR)$(PREFIX)/bin/purser'

dist:
	rm -rf dist
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} GOAMD64=v1 GOARM64=v8.0 $(BUILD) -o bin/$$platform/purser ./cmd/purser || exit; \
	done
	CGO_ENABLED=0 go run $(BUILDFLAGS) ./cmd/internal/dist -version '$(VERSION)' -epoch '$(SOURCE_DATE_EPOCH)' -binaries bin -o dist $(PLATFORMS)

clean:
	rm -rf bin dist
