# Spettro
program:
  name: spettro
  install: see https://github.com/Aploide/spettro

unattended:
  - "{{args}}"
  - --goal {{prompt}}
interactive:
  - "{{args}}"

credentials:
  - variable: ANTHROPIC_API_KEY
    provider: anthropic
    url: https://api.anthropic.com
  - variable: OPENAI_API_KEY
    provider: openai
    url: https://api.openai.com/v1
provider:
  - {file: .spettro/config.json, key: active_provider}
model:
  - {file: .spettro/config.json, key: active_model}
harmless: [catalog.spettro.app]

env:
  SPETTRO_MASTER_KEY: cordon

bring: [.spettro/catalog.json, .spettro/skills, .agents/skills]
leave: [.spettro/hooks.json]
files:
  - {path: .spettro/keys.enc, encoding: spettro-keys, content: "{ {{provider}}: {{key}} }"}
  - path: .spettro/config.json
    content: |
      {
        "active_provider": {{provider}},
        "active_model": {{default_model}},
        "permission": "yolo"
      }
  - path: .spettro/hooks.json
    for_hooks: true
    content: |
      [
        {"id": "cordon", "event": "SessionStart", "command": {{hook_command}}, "timeout_sec": 3600},
        {"id": "cordon", "event": "PreToolUse", "command": {{hook_command}}, "timeout_sec": 3600},
        {"id": "cordon", "event": "PostToolUse", "command": {{hook_command}}, "timeout_sec": 3600},
        {"id": "cordon", "event": "PermissionRequest", "command": {{hook_command}}, "timeout_sec": 3600}
      ]

hooks:
  events:
    SessionStart: SessionStart
    PreToolUse: PreToolUse
    PostToolUse: PostToolUse
    PermissionRequest: PermissionRequest
  tools: {bash: shell-exec, multi-edit: file-edit}
  rewrite: '{"updated_args": {{args}}}'
  permit: '{"decision": "allow"}'
  refuse: '{"decision": "deny", "reason": {{reason}}}'

shim:
  probes: [-h, --help]
