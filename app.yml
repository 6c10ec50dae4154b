# The GitHub App's manifest. docs/github.md says why each permission is needed.
# Replace pipeproof.example.com with the address of your server.
name: Pipeproof
description: Proves that CI goes red when it should, and turns it green when it breaks.
url: https://pipeproof.example.com
hook_attributes:
  url: https://pipeproof.example.com/api/github/hook
public: false

default_permissions:
  actions: write
  checks: write
  contents: write
  issues: read
  merge_queues: read
  metadata: read
  pull_requests: write
  security_events: write

default_events:
  - check_run
  - check_suite
  - issue_comment
  - merge_group
  - pull_request
  - push
  - repository
  - workflow_run
