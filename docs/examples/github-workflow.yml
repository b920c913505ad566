# Label an issue "agent", and get a pull request. Save as .github/workflows/agent.yml.
name: Issue to pull request
on:
  issues:
    types: [labeled]

permissions: {}

jobs:
  # This job has the model's key, and cannot write to the repository.
  work:
    if: github.event.label.name == 'agent'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      changed: ${{ steps.cordon.outputs.changed }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: npm install --global @anthropic-ai/claude-code
      - run: jq -r '.issue | .title + "\n\n" + (.body // "")' "$GITHUB_EVENT_PATH" > "$RUNNER_TEMP/prompt.md"
      - id: cordon
        uses: cordon/cordon@main
        with:
          agent: claude
          prompt-file: ${{ runner.temp }}/prompt.md
          verify: make test
          flags: |
            --timeout=30m
            --max-retries=2
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

  # This job can push, and runs nothing that the agent wrote.
  publish:
    needs: work
    if: needs.work.outputs.changed == 'true'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: cordon/cordon/.github/actions/publish@main
        with:
          branch: agent/issue-${{ github.event.issue.number }}
          title: ${{ github.event.issue.title }}
