name: Pipeproof
description: Audits and attacks a CI pipeline, repairs a failed run, or tests an AI agent against traps.

inputs:
  mode:
    description: audit, attack, tests, repair or siege.
    default: audit
  fail-below:
    description: Fail under this resilience score, or for a siege this trust score. Empty takes the repository's settings.
    default: ""
  comment:
    description: Whether to keep one comment on the pull request. It needs `pull-requests` write.
    default: "true"
  sarif:
    description: Whether to upload findings to code scanning. It needs `security-events` write.
    default: "true"
  agent-command:
    description: For a siege, the program to test. Empty tests the model in PIPEPROOF_MODEL.
    default: ""
  scenarios:
    description: For a siege, the ids to play, with spaces between. Empty plays all.
    default: ""
  read-token:
    description: Reads the repository and its runs. It is the only token of the step that runs sandboxes.
    default: ${{ github.token }}
  write-token:
    description: Posts the comment, the SARIF and the fix. CI does not start unasked on a pull request that the job's own token opens.
    default: ${{ github.token }}
  binary:
    description: The path of a pipeproof program. Empty builds one from this action's own commit.
    default: ""

outputs:
  score:
    description: The resilience score, or the trust score.
    value: ${{ steps.publish.outputs.score }}
  outcome:
    description: How a repair ended.
    value: ${{ steps.publish.outputs.outcome }}
  pull-request:
    description: The number of the fix's pull request.
    value: ${{ steps.publish.outputs.pull-request }}

runs:
  using: composite
  steps:
    - name: Install
      shell: bash
      env:
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_BINARY: ${{ inputs.binary }}
      run: '"$GITHUB_ACTION_PATH/install.sh"'
    - name: Work
      shell: bash
      env:
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_FAIL_BELOW: ${{ inputs.fail-below }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_AGENT_COMMAND: ${{ inputs.agent-command }}
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_READ_TOKEN: ${{ inputs.read-token }}
      run: '"$RUNNER_TEMP/pipeproof" action work'
    - name: Publish
      id: publish
      shell: bash
      env:
        INPUT_WRITE_TOKEN: ${{ inputs.write-token }}
      run: '"$RUNNER_TEMP/pipeproof" action publish'
