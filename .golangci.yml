version: "2"

run:
  timeout: 10m
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - godox
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
        - (github.com/jackc/pgx/v5.Tx).Rollback
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: error-strings
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck, disableChecksOnMethods, disableChecksOnConstants]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming

    exhaustive:
      default-signifies-exhaustive: false
      check: [switch]
      package-scope-only: true
      ignore-enum-members: '^.*\.last[A-Z]\w*$'

    # Imports say what docs/architecture.md says.
    depguard:
      rules:
        # The library: a program links only the backends that it imports.
        lock-core:
          list-mode: strict
          files: ["${base-path}/lock/*.go", "${base-path}/lock/driver/*.go", "${base-path}/lock/internal/**", "${base-path}/lock/memory/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
            - github.com/ticketlock/ticketlock/lock/internal
            - github.com/ticketlock/ticketlock/internal/sleep
        lock-zookeeper:
          list-mode: strict
          files: ["${base-path}/lock/zookeeper/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
            - github.com/ticketlock/ticketlock/lock/internal
            - github.com/ticketlock/ticketlock/internal/sleep
            - github.com/ticketlock/ticketlock/internal/connect$
            - github.com/ticketlock/ticketlock/internal/zkwire
        lock-etcd:
          list-mode: strict
          files: ["${base-path}/lock/etcd/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
            - github.com/ticketlock/ticketlock/internal/sleep
            - github.com/ticketlock/ticketlock/internal/connect$
            - go.etcd.io/etcd
            - go.uber.org/zap
            - google.golang.org/grpc
        lock-redis:
          list-mode: strict
          files: ["${base-path}/lock/redis/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
            - github.com/ticketlock/ticketlock/lock/internal
            - github.com/ticketlock/ticketlock/internal/sleep
            - github.com/ticketlock/ticketlock/internal/connect$
            - github.com/ticketlock/ticketlock/internal/connect/redisconn
            - github.com/redis/go-redis/v9
        lock-sql:
          list-mode: strict
          files: ["${base-path}/lock/sql/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
            - github.com/ticketlock/ticketlock/lock/internal
            - github.com/ticketlock/ticketlock/internal/sleep
            - github.com/ticketlock/ticketlock/internal/connect$
            - github.com/ticketlock/ticketlock/internal/connect/sqlconn
            - github.com/jackc/pgx/v5
            - github.com/go-sql-driver/mysql
        library:
          list-mode: lax
          files: ["${base-path}/lock/**", "!$test"]
          allow:
            - github.com/ticketlock/ticketlock/internal/connect
            - github.com/ticketlock/ticketlock/internal/sleep
            - github.com/ticketlock/ticketlock/internal/zkwire
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal, desc: the library knows nothing of the commands }
        shared:
          list-mode: lax
          files: ["${base-path}/internal/connect/**", "${base-path}/internal/zkwire/**", "${base-path}/internal/sleep/**", "!$test"]
          allow:
            - github.com/ticketlock/ticketlock/internal/connect
            - github.com/ticketlock/ticketlock/internal/sleep
            - github.com/ticketlock/ticketlock/internal/zkwire
          deny:
            - { pkg: github.com/ticketlock/ticketlock, desc: what the products share knows none of them }

        # The two commands know nothing of each other.
        ticketlock:
          list-mode: lax
          files: ["${base-path}/cmd/ticketlock/**", "${base-path}/internal/ticketlock/**", "!$test"]
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd, desc: that is ticketd's }
        ticketd:
          list-mode: lax
          files: ["${base-path}/cmd/ticketd/**", "${base-path}/internal/ticketd/**", "!$test"]
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketlock, desc: that is the ticketlock command's }

        # Within ticketd: httpapi -> office -> {sale, catalogue, ledger, lock}.
        sale:
          list-mode: lax
          files: ["${base-path}/internal/ticketd/sale/*.go", "!$test"]
          deny:
            - { pkg: github.com/ticketlock/ticketlock, desc: the rules of a sale depend on nothing }
            - { pkg: net, desc: the rules of a sale do no I/O }
            - { pkg: os, desc: the rules of a sale do no I/O }
            - { pkg: database, desc: the rules of a sale do no I/O }
        ledger:
          list-mode: lax
          files: ["${base-path}/internal/ticketd/ledger/**", "!$test"]
          allow:
            - github.com/ticketlock/ticketlock/internal/ticketd/ledger
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd, desc: a store knows nothing of what entries mean }
        audit:
          list-mode: lax
          files: ["${base-path}/internal/ticketd/audit/**", "!$test"]
          allow:
            - github.com/ticketlock/ticketlock/internal/ticketd/ledger$
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd, desc: a checker shares no code with what it checks }
        office:
          list-mode: lax
          files: ["${base-path}/internal/ticketd/office/**", "${base-path}/internal/ticketd/catalogue/**", "!$test"]
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd/httpapi, desc: the API uses the office }
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd/console, desc: the console uses the office }
            - { pkg: net/http, desc: the office knows nothing of HTTP }
        httpapi:
          list-mode: lax
          files: ["${base-path}/internal/ticketd/httpapi/**", "!$test"]
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd/ledger, desc: the API reaches a store only through the office }
            - { pkg: github.com/ticketlock/ticketlock/lock, desc: the API reaches a lock only through the office }
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd/console, desc: the console is mounted on the API from outside }

        # Tests and the lab.
        product:
          list-mode: lax
          files: ["$all", "!$test", "!**/*test/*.go", "!${base-path}/cmd/ticketlab/**", "!${base-path}/internal/lab/**", "!${base-path}/internal/testbed/**"]
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/lab, desc: the unsafe sellers stay in the lab }
            - { pkg: github.com/ticketlock/ticketlock/internal/testbed, desc: only tests and the lab start servers }
            - { pkg: github.com/go-zookeeper, desc: it is a peer; the product uses zkwire }
        cluster:
          list-mode: lax
          files: ["${base-path}/internal/testbed/cluster/**", "!$test"]
          allow:
            - github.com/ticketlock/ticketlock/deploy
            - github.com/ticketlock/ticketlock/internal/testbed/cluster
            - github.com/ticketlock/ticketlock/internal/sleep
          deny:
            - { pkg: github.com/ticketlock/ticketlock, desc: every package's tests import cluster }
        chaos-check:
          list-mode: strict
          files: ["${base-path}/internal/lab/chaos/check/**"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/internal/lab/chaos/history
            - github.com/anishathalye/porcupine

  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      # A new kind of event must be decided on wherever the rules switch over kinds.
      - linters: [exhaustive]
        path-except: internal/ticketd/sale/

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
