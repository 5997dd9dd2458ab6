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

    # Imports point one way: httpapi -> office -> {sale, ledger, lock}.
    depguard:
      rules:
        lock-core:
          list-mode: strict
          files: ["${base-path}/lock/*.go", "${base-path}/lock/driver/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
        lock-memory:
          list-mode: strict
          files: ["${base-path}/lock/memory/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
        lock-zookeeper:
          list-mode: strict
          files: ["${base-path}/lock/zookeeper/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
            - github.com/ticketlock/ticketlock/internal/connect
            - github.com/ticketlock/ticketlock/internal/sleep
            - github.com/go-zookeeper/zk
        lock-redis:
          list-mode: strict
          files: ["${base-path}/lock/redis/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
            - github.com/ticketlock/ticketlock/internal/connect/redisconn
            - github.com/ticketlock/ticketlock/internal/connect
            - github.com/ticketlock/ticketlock/internal/sleep
            - github.com/redis/go-redis/v9
        lock-sql:
          list-mode: strict
          files: ["${base-path}/lock/sql/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/lock/driver$
            - github.com/ticketlock/ticketlock/internal/connect/sqlconn
            - github.com/ticketlock/ticketlock/internal/connect
            - github.com/ticketlock/ticketlock/internal/sleep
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
            - { pkg: github.com/ticketlock/ticketlock/internal, desc: the library knows nothing of the service }
        sale:
          list-mode: lax
          files: ["${base-path}/internal/ticketd/sale/*.go", "!$test"]
          allow: [github.com/ticketlock/ticketlock/internal/ticketd/sale]
          deny:
            - { pkg: github.com/ticketlock/ticketlock, desc: the rules of a sale depend on nothing }
            - { pkg: net, desc: the rules of a sale do no I/O }
            - { pkg: os, desc: the rules of a sale do no I/O }
            - { pkg: database, desc: the rules of a sale do no I/O }
        ledger:
          list-mode: lax
          files: ["${base-path}/internal/ticketd/ledger/**", "!$test"]
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd/sale, desc: a store knows no rule of a sale }
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd/office, desc: the office uses the ledger }
        audit:
          list-mode: lax
          files: ["${base-path}/internal/ticketd/audit/**", "!$test"]
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd/sale, desc: a checker shares no code with what it checks }
            - { pkg: github.com/ticketlock/ticketlock/internal/ticketd/office, desc: a checker shares no code with what it checks }
        chaos-check:
          list-mode: strict
          files: ["${base-path}/internal/lab/chaos/check/**"]
          allow:
            - $gostd
            - github.com/ticketlock/ticketlock/internal/lab/chaos/history
            - github.com/anishathalye/porcupine
        office:
          list-mode: lax
          files: ["${base-path}/internal/ticketd/office/**", "!$test"]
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
        product:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!**/*test/*.go"
            - "!${base-path}/cmd/ticketlab/**"
            - "!${base-path}/internal/lab/**"
            - "!${base-path}/internal/testbed/e2e/**"
          deny:
            - { pkg: github.com/ticketlock/ticketlock/internal/lab, desc: the unsafe sellers stay in the lab }
            - { pkg: github.com/ticketlock/ticketlock/internal/testbed/cluster, desc: only tests and the lab start servers }
        cluster:
          list-mode: lax
          files: ["${base-path}/internal/testbed/cluster/**"]
          allow:
            - github.com/ticketlock/ticketlock/deploy
            - github.com/ticketlock/ticketlock/internal/testbed/cluster
            - github.com/ticketlock/ticketlock/internal/sleep
          deny:
            - { pkg: github.com/ticketlock/ticketlock, desc: every package's tests import cluster }

  exclusions:
    presets: [std-error-handling, common-false-positives]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
