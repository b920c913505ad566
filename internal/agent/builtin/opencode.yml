# OpenCode
program:
  name: opencode
  package: opencode-ai
  binary: opencode-linux-{{arch}}*/bin/opencode

unattended:
  - run --auto --format json
  # Without these flags, the cause of a failure, such as an unknown model, is only in a log file.
  - --print-logs --log-level ERROR
  - --model {{model}}
  - "{{resume}}"
  - "{{args}}"
interactive:
  - --auto
  - --model {{model}}
  - "{{resume}}"
  - "{{args}}"
resume: --session {{session}}
resume_latest: --continue

model_names_provider: true
credentials:
  - variable: ANTHROPIC_API_KEY
    provider: anthropic
    url: https://api.anthropic.com/v1
    base_url: [{variable: ANTHROPIC_BASE_URL}]
  - variable: OPENAI_API_KEY
    provider: openai
    url: https://api.openai.com/v1
    base_url: [{variable: OPENAI_BASE_URL}]
  - {variable: GOOGLE_GENERATIVE_AI_API_KEY, provider: google, url: https://generativelanguage.googleapis.com/v1beta}
  - {variable: OPENROUTER_API_KEY, provider: openrouter, url: https://openrouter.ai/api/v1}
base_url:
  - {file: .config/opencode/opencode.json, key: "provider.{{provider}}.options.baseURL"}
model:
  - {file: .config/opencode/opencode.json, key: model}
login:
  - {file: .local/share/opencode/auth.json, key: "{{provider}}.refresh"}
harmless: [models.opencode.ai]

env:
  OPENCODE_DISABLE_MODELS_FETCH: "1"

moved_by: {.config: XDG_CONFIG_HOME, .local/share: XDG_DATA_HOME}
bring:
  - .config/opencode/AGENTS.md
  - .config/opencode/skills
  - .config/opencode/commands
  - .config/opencode/agents
  - .claude/CLAUDE.md
  - .claude/skills
  - .agents/skills
leave: [.config/opencode/opencode.json, .config/opencode/opencode.jsonc, .config/opencode/plugins]
instructions: .config/opencode/sandbox.md
state: [.local/share/opencode/opencode.db, .local/share/opencode/opencode.db-wal, .local/share/opencode/storage]
files:
  - path: .config/opencode/opencode.json
    content: |
      {
        "autoupdate": false,
        "model": {{default_model}},
        "instructions": ["~/.config/opencode/sandbox.md"],
        "enabled_providers": [{{provider}}],
        "provider": { {{provider}}: {"options": {"baseURL": {{url}}}} }
      }
  # Stops OpenCode from waiting for the npm registry. This file does not affect the project's npm.
  - {path: .config/opencode/.npmrc, content: "offline=true\n"}
  - path: .config/opencode/plugins/cordon.js
    for_hooks: true
    content: |
      import { spawnSync } from "node:child_process"

      const hooksByEvent = {{hooks}}

      function callHooks(event, fields) {
        if (!hooksByEvent[event]) return {}
        const input = JSON.stringify({ hook_event_name: event, ...fields })
        const reply = spawnSync("/bin/sh", ["-c", hooksByEvent[event][0].hooks[0].command], { input, encoding: "utf8" })
        if (reply.status !== 0) throw new Error(reply.stderr || "Cordon's hooks could not be reached")
        return JSON.parse(reply.stdout || "{}")
      }

      export const Cordon = async () => {
        callHooks("start", {})
        return {
          "tool.execute.before": async ({ tool }, { args }) => {
            Object.assign(args, callHooks("before", { tool_name: tool, tool_input: args }))
          },
          "tool.execute.after": async ({ tool, args }, result) => {
            callHooks("after", { tool_name: tool, tool_input: args, tool_response: result?.output })
          },
        }
      }

hooks:
  events: {SessionStart: start, PreToolUse: before, PostToolUse: after}
  tools:
    bash: shell-exec
    read: file-read
    write: file-write
    edit: file-edit
    apply_patch: file-edit
    webfetch: web-fetch
    websearch: web-search
  rewrite: "{{args}}"

output:
  - {when: {type: step_start}, session: sessionID}
  - {when: {type: text}, message: part.text}
  - {when: {type: tool_use}, tool: part.tool, input: part.state.input}
  - {when: {type: error}, failure: error.data.message, status: error.data.statusCode}
  - {when: {type: step_finish, part.reason: stop}, ends_turn: true}
  - when: {type: step_finish}
    usage:
      covers: step
      input: part.tokens.input
      output: part.tokens.output
      cache_read: part.tokens.cache.read
      cache_write: part.tokens.cache.write
      cost: part.cost

shim:
  probes: [-v, --version, -h, --help]
