version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, revive, unconvert]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*io.PipeReader).Close, (*io.PipeWriter).Close]
    depguard:
      # Imports never point up the table in docs/guides/architecture.md.
      rules:
        core:
          files: ["**/internal/**", "!$test"]
          deny:
            - { pkg: github.com/agecask/terraform-provider-agecask/provider, desc: interfaces sit above internal }
            - { pkg: github.com/agecask/terraform-provider-agecask/daemon, desc: the daemon sits above internal }
        loop:
          files: ["**/daemon/*.go", "!$test"]
          deny:
            - { pkg: github.com/agecask/terraform-provider-agecask/daemon/cli, desc: interfaces sit above the loop }
            - { pkg: github.com/agecask/terraform-provider-agecask/daemon/api, desc: interfaces sit above the loop }
            - { pkg: github.com/agecask/terraform-provider-agecask/daemon/web, desc: interfaces sit above the loop }
            - { pkg: github.com/agecask/terraform-provider-agecask/provider, desc: interfaces sit above the loop }
        provider:
          files: ["**/provider/*.go", "**/internal/change/**", "**/internal/{catalog,audit,review,queue,declared,status,kit,kinds,token,apistore}/**", "!$test"]
          deny:
            - { pkg: github.com/agecask/terraform-provider-agecask/daemon, desc: only runners do work }
            - { pkg: github.com/agecask/terraform-provider-agecask/internal/engine, desc: the provider links no engine }
            - { pkg: k8s.io, desc: the provider links no Kubernetes client }
            - { pkg: github.com/agecask/terraform-provider-agecask/internal/backup, desc: only runners do work }
            - { pkg: github.com/agecask/terraform-provider-agecask/internal/restore, desc: only runners do work }
            - { pkg: github.com/agecask/terraform-provider-agecask/internal/upkeep, desc: only runners do work }
            - { pkg: github.com/agecask/terraform-provider-agecask/internal/runner, desc: only runners do work }
        engines:
          files: ["**/internal/engine/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/agecask/terraform-provider-agecask/, desc: an engine knows no records and no runs }
          allow:
            - github.com/agecask/terraform-provider-agecask/internal/archive
            - github.com/agecask/terraform-provider-agecask/internal/blob
            - github.com/agecask/terraform-provider-agecask/internal/digest
            - github.com/agecask/terraform-provider-agecask/internal/engine
            - github.com/agecask/terraform-provider-agecask/internal/fsys
            - github.com/agecask/terraform-provider-agecask/internal/host
            - github.com/agecask/terraform-provider-agecask/internal/secret
            - github.com/agecask/terraform-provider-agecask/internal/spec
            - github.com/agecask/terraform-provider-agecask/internal/sqlitefile
            - github.com/agecask/terraform-provider-agecask/internal/staging
        storage:
          files: ["**/internal/{store,blob,archive,staging,secret,sqlitefile,fsys,host}/**", "!**/storetest/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/agecask/terraform-provider-agecask/, desc: storage knows nothing above it }
          allow:
            - github.com/agecask/terraform-provider-agecask/internal/blob
            - github.com/agecask/terraform-provider-agecask/internal/store
            - github.com/agecask/terraform-provider-agecask/internal/digest
            - github.com/agecask/terraform-provider-agecask/internal/egress
            - github.com/agecask/terraform-provider-agecask/internal/fsys
            - github.com/agecask/terraform-provider-agecask/internal/keys
            - github.com/agecask/terraform-provider-agecask/internal/secret
            - github.com/agecask/terraform-provider-agecask/internal/spec
        pure:
          files: ["**/internal/{spec,retention,cadence,keys,digest}/**", "!$test"]
          list-mode: lax
          deny:
            - { pkg: github.com/agecask/terraform-provider-agecask/, desc: these packages are the bottom }
            - { pkg: os, desc: these packages do no I/O }
            - { pkg: net/http, desc: these packages do no I/O }
          allow:
            - github.com/agecask/terraform-provider-agecask/internal/cadence
            - github.com/agecask/terraform-provider-agecask/internal/digest
            - github.com/agecask/terraform-provider-agecask/internal/keys
            - github.com/agecask/terraform-provider-agecask/internal/retention
  exclusions:
    rules:
      # A deferred Close is only for what was read: every write checks its own.
      - { linters: [errcheck], source: '^\s*defer [\w.]+\.Close\(' }
      # Runners have SSH keys, and a post-quantum recipient cannot join a schedule that has other kinds.
      - { linters: [staticcheck], path: ^internal/keys/, text: 'SA1019: .* not post-quantum' }
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
