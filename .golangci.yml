version: "2"

run:
  timeout: 20m
  build-tags: [heavy]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    # Imports run one way: cmd > app > handlers > jobs > app/{policy,store,forge,publish,executor} > app/task > engine > sandbox.
    # Tests may reach further up, to drive a package through the whole App.
    depguard:
      rules:
        handlers:
          files: ["${base-path}/handlers/**", "!$test"]
          deny:
            - pkg: github.com/pipeproof/pipeproof/app$
              desc: handlers sit below app
            - pkg: github.com/pipeproof/pipeproof/app/publish
              desc: handlers only record and enqueue
            - pkg: github.com/pipeproof/pipeproof/app/store
              desc: handlers reach the database only through queue.Intake
            - pkg: github.com/pipeproof/pipeproof/app/forge
              desc: handlers never call GitHub
        jobs:
          files: ["${base-path}/jobs/**", "!$test"]
          deny:
            - pkg: github.com/pipeproof/pipeproof/app$
              desc: jobs sit below app
            - pkg: github.com/pipeproof/pipeproof/handlers
              desc: jobs sit below handlers
        services:
          files:
            - "${base-path}/app/action/**"
            - "${base-path}/app/executor/**"
            - "${base-path}/app/forge/**"
            - "${base-path}/app/policy/**"
            - "${base-path}/app/publish/**"
            - "${base-path}/app/store/**"
            - "!$test"
          deny:
            - pkg: github.com/pipeproof/pipeproof/app$
              desc: these sit below app
            - pkg: github.com/pipeproof/pipeproof/handlers
              desc: these sit below handlers
            - pkg: github.com/pipeproof/pipeproof/jobs
              desc: these sit below jobs
        policy:
          files: ["${base-path}/app/policy/**", "!$test"]
          deny:
            - pkg: github.com/pipeproof/pipeproof/app/store
              desc: the Action shares the policy, and has no database
            - pkg: github.com/pipeproof/pipeproof/app/publish
              desc: the policy only decides
        domain:
          files: ["${base-path}/app/task/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/pipeproof/pipeproof/engine/record
            - github.com/pipeproof/pipeproof/engine/report/markdown
        engine:
          files: ["${base-path}/engine/**", "${base-path}/config/**"]
          deny:
            - pkg: github.com/pipeproof/pipeproof/app
              desc: the engine knows nothing of the App
            - pkg: github.com/pipeproof/pipeproof/handlers
              desc: the engine knows nothing of the App
            - pkg: github.com/pipeproof/pipeproof/jobs
              desc: the engine knows nothing of the App
            - pkg: github.com/google/go-github
              desc: the engine knows nothing of GitHub's client
            - pkg: github.com/palantir/go-githubapp
              desc: the engine knows nothing of GitHub's client
            - pkg: github.com/riverqueue
              desc: the engine knows nothing of the queue
            - pkg: github.com/jackc/pgx
              desc: the engine knows nothing of the database
        goroutines:
          files: ["${base-path}/engine/**", "!${base-path}/engine/internal/safely/**", "!$test"]
          deny:
            - pkg: golang.org/x/sync/errgroup
              desc: use safely.NewGroup, in which a panic ends the run and not the process
        sandbox:
          files: ["${base-path}/sandbox/**", "${base-path}/config/**"]
          deny:
            - pkg: github.com/pipeproof/pipeproof/app
              desc: sandbox and config are the lowest layer
            - pkg: github.com/pipeproof/pipeproof/handlers
              desc: sandbox and config are the lowest layer
            - pkg: github.com/pipeproof/pipeproof/jobs
              desc: sandbox and config are the lowest layer
            - pkg: github.com/pipeproof/pipeproof/engine
              desc: sandbox and config are the lowest layer
        features:
          files:
            - "${base-path}/engine/internal/rules/*.go"
            - "${base-path}/engine/internal/attack/*.go"
            - "${base-path}/engine/internal/repair/*.go"
            - "${base-path}/engine/internal/siege/**"
            - "!$test"
          deny:
            - pkg: github.com/pipeproof/pipeproof/engine/internal/rules$
              desc: audit, attack and repair do not import each other
            - pkg: github.com/pipeproof/pipeproof/engine/internal/attack$
              desc: audit, attack and repair do not import each other
            - pkg: github.com/pipeproof/pipeproof/engine/internal/repair$
              desc: audit, attack and repair do not import each other
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Each job's Kind and InsertOpts only implement River's interfaces.
      - path: jobs/args/
        linters: [revive]
        text: exported method

issues:
  max-same-issues: 0
  max-issues-per-linter: 0

formatters:
  enable:
    - gofumpt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/pipeproof/pipeproof
