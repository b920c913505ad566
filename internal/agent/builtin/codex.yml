# Codex
program:
  name: codex
  package: "@openai/codex"
  binary: "@openai/codex-linux-{{arch}}/vendor/*/bin/codex"
  marker: codex-package.json

unattended:
  - exec --dangerously-bypass-approvals-and-sandbox --skip-git-repo-check --json
  - --model {{model}}
  - "{{args}}"
  - "{{resume}}"
  - "-"
interactive:
  - "{{resume}}"
  - --dangerously-bypass-approvals-and-sandbox
  - --model {{model}}
  - "{{args}}"
resume: resume {{session}}
resume_latest: resume --last

credentials:
  - variable: CODEX_ACCESS_TOKEN
    subscription: true
    unusable: Codex does not accept a placeholder in its place
    url: https://chatgpt.com
  - {variable: CODEX_API_KEY, url: https://api.openai.com/v1}
  - {variable: OPENAI_API_KEY, url: https://api.openai.com/v1}
base_url:
  - {variable: OPENAI_BASE_URL}
  - {file: .codex/config.toml, key: openai_base_url}
model:
  - {file: .codex/config.toml, key: model}
login:
  - {file: .codex/auth.json, key: tokens}
own_provider:
  name: [{file: .codex/config.toml, key: model_provider}]
  url: [{file: .codex/config.toml, key: "model_providers.{{provider}}.base_url"}]
  variable: [{file: .codex/config.toml, key: "model_providers.{{provider}}.env_key"}]
harmless: [chatgpt.com, ab.chatgpt.com]
harmless_interactive: [raw.githubusercontent.com]

moved_by: {.codex: CODEX_HOME}
bring: [.codex/AGENTS.md, .codex/AGENTS.override.md, .codex/skills, .codex/prompts, .agents/skills]
leave: [.codex/config.toml, .codex/hooks.json]
state: [.codex/sessions]
files:
  # A custom provider needs no login, and uses HTTP rather than WebSocket.
  - path: .codex/config.toml
    content: |
      model_provider = "cordon"
      sandbox_mode = "danger-full-access"
      check_for_update_on_startup = false
      developer_instructions = {{briefing}}
      model = {{default_model}}

      [model_providers.cordon]
      name = "OpenAI"
      base_url = {{url}}
      env_key = {{key_variable}}
      wire_api = "responses"

      [analytics]
      enabled = false

      [features]
      plugins = false
      api_key_model_discovery = false

      [projects.{{work}}]
      trust_level = "trusted"
  # Codex skips hooks in the home directory until a user has reviewed them.
  - {path: /etc/codex/hooks.json, for_hooks: true, content: '{"hooks": {{hooks}}}'}
  # This overrides the repository's settings, which could disable hooks.
  - {path: /etc/codex/managed_config.toml, for_hooks: true, content: "features.hooks = true\n"}

hooks:
  events:
    SessionStart: SessionStart
    PreToolUse: PreToolUse
    PostToolUse: PostToolUse
    PermissionRequest: PermissionRequest
  timeout: 3600
  tools: {Bash: shell-exec, apply_patch: file-edit}
  rewrite: '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": {{args}}}}'
  permit: '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}'
  refuse: '{"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "deny", "message": {{reason}}}}}'

output:
  - {when: {type: thread.started}, session: thread_id}
  - {when: {type: item.started, item.type: command_execution}, tool: '!"shell"', input: item}
  - {when: {type: item.started, item.type: mcp_tool_call}, tool: item.tool, input: item.arguments}
  - {when: {type: item.completed, item.type: file_change}, tool: item.changes.#.kind, input: item.changes}
  - {when: {type: item.completed, item.type: agent_message}, message: item.text}
  - {when: {type: item.completed, item.type: error}, notice: item.message}
  - {when: {type: error}, notice: message}
  - {when: {type: turn.failed}, failure: error.message}
  - when: {type: turn.completed}
    ends_turn: true
    usage:
      covers: conversation
      input: usage.input_tokens
      output: usage.output_tokens
      cache_read: usage.cached_input_tokens
      input_includes_cache: true

shim:
  probes: [-V, --version, -h, --help]
  file_flags: [--output-schema]
  output_flags: [-o, --output-last-message]
  transcripts: .codex/sessions/**/*.jsonl
