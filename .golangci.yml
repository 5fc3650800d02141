version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [mesos]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        executor:
          files: ["**/executor/**"]
          deny:
            - pkg: github.com/tfmesos/tfmesos/framework
              desc: the executor and the framework share proto and nothing else
        framework:
          files: ["**/framework/**"]
          deny:
            - pkg: github.com/tfmesos/tfmesos/executor
              desc: the executor and the framework share proto and nothing else
        mesos-go:
          files: ["**/framework/**", "!**/internal/mesos/**", "!**/internal/embedded/**", "!**/internal/bench/master/**"]
          deny:
            - pkg: github.com/mesos/mesos-go
              desc: only mesos, embedded and the benchmark's master know Mesos's types
        cli:
          files: ["**/internal/cli/**"]
          deny:
            - {pkg: github.com/tfmesos/tfmesos/framework/internal/scheduler, desc: a command reaches the scheduler through the client}
            - {pkg: github.com/tfmesos/tfmesos/framework/internal/engine, desc: a command reaches the scheduler through the client}
        pure:
          files: ["**/internal/job/*.go", "**/internal/placement/*.go", "**/internal/scheduler/*.go"]
          deny:
            - {pkg: os, desc: this package does no I/O}
            - {pkg: net, desc: this package does no I/O}
            - {pkg: sync, desc: this package has no goroutines}
            - {pkg: math/rand, desc: this package is deterministic}
  exclusions:
    generated: strict
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tfmesos/tfmesos]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
