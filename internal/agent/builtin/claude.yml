# Claude Code
program:
  name: claude
  package: "@anthropic-ai/claude-code"
  binary: "@anthropic-ai/claude-code-linux-{{arch}}/claude"
  tools: [bash]

unattended:
  - -p --dangerously-skip-permissions --output-format stream-json --verbose
  - --model {{model}}
  - "{{resume}}"
  - "{{args}}"
interactive:
  - --dangerously-skip-permissions
  - --model {{model}}
  - "{{resume}}"
  - "{{args}}"
resume: --resume {{session}}
resume_latest: --continue

credentials:
  - variable: CLAUDE_CODE_OAUTH_TOKEN
    subscription: true
    obtain: claude setup-token
    url: https://api.anthropic.com
  - {variable: ANTHROPIC_AUTH_TOKEN, url: https://api.anthropic.com}
  - {variable: ANTHROPIC_API_KEY, url: https://api.anthropic.com}
base_url:
  - {variable: ANTHROPIC_BASE_URL}
  - {file: .claude/settings.json, key: env.ANTHROPIC_BASE_URL}
model:
  - {file: .claude/settings.json, key: model}
login:
  - {file: .claude/.credentials.json}
  - {file: .claude.json, key: oauthAccount} # on macOS the login itself is in the keychain
harmless: [downloads.claude.ai, platform.claude.com]
harmless_interactive: [github.com, raw.githubusercontent.com]

env:
  ANTHROPIC_BASE_URL: "{{custom_url}}"
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  IS_SANDBOX: "1"
pass:
  - ANTHROPIC_MODEL
  - ANTHROPIC_DEFAULT_HAIKU_MODEL
  - ANTHROPIC_DEFAULT_OPUS_MODEL
  - ANTHROPIC_DEFAULT_SONNET_MODEL
  - ANTHROPIC_SMALL_FAST_MODEL
  - API_TIMEOUT_MS
  - BASH_DEFAULT_TIMEOUT_MS
  - BASH_MAX_TIMEOUT_MS
  - CLAUDE_AGENT_SDK_VERSION
  - CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING
  - CLAUDE_CODE_ENTRYPOINT
  - CLAUDE_CODE_MAX_OUTPUT_TOKENS
  - CLAUDE_CODE_MAX_RETRIES
  - MAX_THINKING_TOKENS

moved_by: {.claude: CLAUDE_CONFIG_DIR}
bring: [.claude/CLAUDE.md, .claude/rules, .claude/skills, .claude/commands, .claude/agents, .claude/output-styles]
leave: [.claude/settings.json, .claude/plugins/installed_plugins.json]
instructions: .claude/CLAUDE.md
state: [.claude/projects, .claude/tasks, .claude/todos, .claude/plans]
files:
  - path: .claude.json
    content: |
      {
        "hasCompletedOnboarding": true,
        "projects": { {{work}}: {"hasTrustDialogAccepted": true} },
        "customApiKeyResponses": {"approved": [{{key_tail}}]}
      }
  - path: .claude/settings.json
    content: |
      {
        "model": {{default_model}},
        "permissions": {"defaultMode": "bypassPermissions"},
        "skipDangerousModePermissionPrompt": true
      }
  # Managed settings override those of the repository and the caller. Claude Code's
  # sandbox is disabled because it needs user namespaces, which Cordon's denies.
  - path: /etc/claude-code/managed-settings.json
    content: '{"sandbox": {"enabled": false}, "hooks": {{hooks}}}'

hooks:
  events:
    SessionStart: SessionStart
    PreToolUse: PreToolUse
    PostToolUse: PostToolUse
    PermissionRequest: PermissionRequest
  timeout: 3600
  tools:
    Bash: shell-exec
    Read: file-read
    Write: file-write
    Edit: file-edit
    MultiEdit: file-edit
    NotebookEdit: file-edit
    WebFetch: web-fetch
    WebSearch: web-search
  rewrite: '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {{args}}}}'
  permit: '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}'
  refuse: '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "deny", "message": {{reason}}}}}'

output:
  - {when: {type: system, subtype: init}, session: session_id}
  - {when: {type: system, subtype: api_retry}, notice: error}
  - when: {type: assistant}
    message: message.content.#(type=="text")#.text
    tool: message.content.#(type=="tool_use")#.name
    input: message.content.#(type=="tool_use")#.input
    usage:
      covers: step
      id: message.id
      input: message.usage.input_tokens
      output: message.usage.output_tokens
      cache_read: message.usage.cache_read_input_tokens
      cache_write: message.usage.cache_creation_input_tokens
  - when: {type: result}
    session: session_id
    summary: result
    usage:
      covers: attempt
      input: usage.input_tokens
      output: usage.output_tokens
      cache_read: usage.cache_read_input_tokens
      cache_write: usage.cache_creation_input_tokens
  - {when: {type: result}, ends_turn: true, usage: {covers: conversation, cost: total_cost_usd}}
  - {when: {type: result, is_error: "true"}, failure: result, status: api_error_status}

shim:
  probes: [-v, --version, -h, --help, setup-token]
  file_flags: [--settings, --agents, --system-prompt-file, --append-system-prompt-file]
  server_flags: [--mcp-config]
  transcripts: .claude/projects/{{dir_slug}}/*.jsonl
  latest: [-c, --continue]
