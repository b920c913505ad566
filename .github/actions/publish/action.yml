name: Cordon publish
description: Validate an exported run, push it as a branch and open a pull request, without executing its code.

inputs:
  branch:
    description: The name of the branch to create.
    required: true
  title:
    description: The title of the pull request, and of the commit.
    required: true
  artifact:
    description: The artifact that the earlier job uploaded.
    default: cordon-run
  token:
    description: A token that may open pull requests.
    default: ${{ github.token }}

outputs:
  url:
    description: The pull request's URL, or empty if nothing changed.
    value: ${{ steps.publish.outputs.url }}

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/../../../scripts/action/install"'
    - uses: actions/download-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/cordon-results
    - id: publish
      shell: bash
      run: '"$GITHUB_ACTION_PATH/../../../scripts/action/publish"'
      env:
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_TITLE: ${{ inputs.title }}
        GH_TOKEN: ${{ inputs.token }}
