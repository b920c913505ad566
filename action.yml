name: Cordon
description: Run a coding agent or a command in a sandbox, and keep its changes for a later job to publish.
branding: {icon: shield, color: blue}

inputs:
  agent:
    description: The agent, such as claude or codex. An earlier step installs it.
  prompt-file:
    description: The file that contains the agent's prompt.
  command:
    description: A shell command to run instead of an agent.
  verify:
    description: A shell command that must pass on the changes.
  flags:
    description: Additional flags for `cordon run`, one per line, such as --timeout=30m.
  base:
    description: The branch or commit whose .cordon directory supplies the policy.
    default: ${{ github.event.pull_request.base.sha || github.event.repository.default_branch }}
  artifact:
    description: The name of the artifact that stores the result files and the exported run.
    default: cordon-run

outputs:
  exit-code:
    description: The run's exit code.
    value: ${{ steps.run.outputs.exit-code }}
  reason:
    description: Why the run ended, such as ok or verify_failed.
    value: ${{ steps.run.outputs.reason }}
  changed:
    description: Whether there are changes to review, as true or false.
    value: ${{ steps.run.outputs.changed }}
  results:
    description: The directory that contains the result files and run.cordon.
    value: ${{ steps.run.outputs.results }}

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/install"'
    - id: run
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/scripts/action/run"
      env:
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_PROMPT_FILE: ${{ inputs.prompt-file }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_VERIFY: ${{ inputs.verify }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_BASE: ${{ inputs.base }}
    - if: always() && steps.run.outputs.results
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.run.outputs.results }}
