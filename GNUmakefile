export CGO_ENABLED := 0
export CHECKPOINT_DISABLE := 1
export AWS_EC2_METADATA_DISABLED := true
export MINIO_UPDATE := off
export MINIO_BROWSER := off

TOOLS := $(CURDIR)/.tools
VERSION := $(shell sed -n 's/^const Number = "\(.*\)"/\1/p' internal/version/version.go)
PLATFORM = $(shell go env GOOS)_$(shell go env GOARCH)
PLATFORMS = linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
PROVIDER = bin/plugins/terraform.local/agecask/agecask/$(VERSION)/$(PLATFORM)/terraform-provider-agecask_v$(VERSION)
GOBIN = $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)

# These save over a third of a compilation, and the tests' Terraform and servers gain too.
# agecask sets its own pace of garbage collection; the benchmarks' peers keep theirs.
build dist test race soak lint docs: export GOGC := 400
build dist test race soak lint docs: export GOMEMLIMIT := 3GiB
build dist test soak lint docs: export GOFLAGS += -gcflags=all=-dwarf=false -ldflags=-w

# Test servers and simulations keep their files in memory, if 8 GB are free there.
test race soak: export AGECASK_TEST_MEMORY ?= $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 8e6 { print "/dev/shm" }')

.PHONY: build install dist demo test race soak lint docs bench clean

build:
	go build -o bin/agecask ./daemon/cmd/agecask
	go build -o $(PROVIDER) .

install: build
	install -d "$(GOBIN)"
	install bin/agecask "$(GOBIN)"
	.packaging/mirror $(PROVIDER) $(VERSION) $(PLATFORM) "$(HOME)/.terraform.d/plugins"

dist:
	.packaging/dist $(VERSION) $(PLATFORMS)

demo: build
	@.ci/tools demo
	@PATH="$(CURDIR)/bin:$$PATH:$(TOOLS)/terraform/bin:$(TOOLS)/age/bin:$(TOOLS)/sqlite/bin:$(TOOLS)/openssh/bin" \
		examples/demo/run.sh "$(CURDIR)/.demo" "$(CURDIR)/bin/plugins"

# make lint does the vetting.
test:
	@.ci/tools test
	go test -vet=off -timeout 18m ./...

race:
	@.ci/tools test
	CGO_ENABLED=1 GOFLAGS=-race GORACE="halt_on_error=1 atexit_sleep_ms=0" go test -timeout 1h ./...

# The sweeps with servers mostly wait, so more run at once than there are cores.
soak:
	@.ci/tools test
	AGECASK_SOAK=1 go test -parallel 8 -timeout 2h -run 'AtAnyCall|TestNoSequenceLoses|TestReplicas|TestAnIdleDaemon|TestAClockThatIsSet' ./daemon ./internal/e2e
	.ci/fuzz 1m

# The linter's cache holds paths, so one that checkouts share reports excluded findings from a checkout that is gone.
lint: export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache
lint:
	@.ci/tools lint
	go vet ./...
	"$(TOOLS)/golangci-lint/bin/golangci-lint" run

docs:
	@.ci/tools docs
	PATH="$(TOOLS)/terraform/bin:$$PATH" go tool tfplugindocs generate --provider-name agecask

bench:
	@.ci/tools bench
	go test -run '^$$' -bench . -benchtime 1x -v -timeout 1h ./internal/e2e
	go test -run '^$$' -bench . ./daemon/web

clean:
	rm -rf bin dist .demo
