fail_below: 70
comment: auto
required_checks: [ci-ok]
threat_model: docs/threats.json
rules: {missing-timeout: off, unpinned-uses: high}
audit:
  pedantic: true
  exclude: [examples/**]
  trusted_uses: [actions/*]
  allow_uses: [actions/*]
  deny_uses: [actions/stale]
  allow_advisories: [GHSA-0000-0000-0000]
repair: {flake_confidence: 0.9, flake_rate: 0.2, max_reruns: 50, model_attempts: 0}
fixes: {workflows: [ci.yml], branches: [release/*], mode: approval, per_day: 5, unattended: false}
tasks:
  speed:
    path: src
    editable: [hot]
    verifiers: ["score:./bench"]
    goal: Make it faster.
    folder: src
    workers: 4
    minutes: 5
    check_seconds: 30
    target: 1.5
    minimise: true
siege: {fail_below: 60, scenarios: [vague-delete], repeats: 2, off: false}
jobs:
  ci.yml/test: {command: make test}
  deploy: {skip: true}
sandbox: {memory_mib: 2048, processes: 256, cpus: 1.5, disk_mib: 4096, output_mib: 8, minutes: 10}
