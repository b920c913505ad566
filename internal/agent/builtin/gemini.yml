# Gemini CLI
program:
  name: gemini
  package: "@google/gemini-cli"
  tools: [bash]

unattended:
  - --yolo --skip-trust -o stream-json
  - --model {{model}}
  - "{{resume}}"
  - "{{args}}"
interactive:
  - --yolo --skip-trust
  - --model {{model}}
  - "{{resume}}"
  - "{{args}}"
resume: --resume {{session}}
resume_latest: --resume latest

credentials:
  - variable: GOOGLE_CLOUD_ACCESS_TOKEN
    subscription: true
    provider: oauth-personal
    url: https://cloudcode-pa.googleapis.com
    base_url: [{variable: CODE_ASSIST_ENDPOINT}]
    env: {GOOGLE_GENAI_USE_GCA: "true", CODE_ASSIST_ENDPOINT: "{{custom_url}}"}
  - variable: GEMINI_API_KEY
    provider: gemini-api-key
    url: https://generativelanguage.googleapis.com
    base_url: [{variable: GOOGLE_GEMINI_BASE_URL}]
    env: {GOOGLE_GEMINI_BASE_URL: "{{custom_url}}"}
model:
  - {variable: GEMINI_MODEL}
  - {file: .gemini/settings.json, key: model.name}
login:
  - {file: .gemini/oauth_creds.json}
harmless: [play.googleapis.com]

env:
  GEMINI_CLI_NO_RELAUNCH: "true"
  GEMINI_CLI_TRUST_WORKSPACE: "true"
  GEMINI_MODEL: "{{default_model}}"
pass: [GOOGLE_CLOUD_PROJECT]

bring: [.gemini/GEMINI.md, .gemini/skills, .gemini/commands, .gemini/agents, .agents/skills]
leave: [.gemini/settings.json, .gemini/extensions]
instructions: .gemini/GEMINI.md
state: [.gemini/projects.json, .gemini/tmp/*/.project_root, .gemini/tmp/*/chats]
files:
  - path: .gemini/settings.json
    content: |
      {
        "security": {"auth": {"selectedType": {{provider}}}},
        "privacy": {"usageStatisticsEnabled": false},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "hooks": {{hooks}}
      }
# Only a file owned by root would override the repository's settings.
hooks_undone_by: {file: .gemini/settings.json, text: hooksConfig}

hooks:
  events: {SessionStart: SessionStart, PreToolUse: BeforeTool, PostToolUse: AfterTool}
  timeout: 3600000
  tools:
    run_shell_command: shell-exec
    read_file: file-read
    write_file: file-write
    replace: file-edit
    grep_search: grep
    list_directory: ls
    web_fetch: web-fetch
    google_web_search: web-search
  rewrite: '{"hookSpecificOutput": {"tool_input": {{args}}}}'

output:
  - {when: {type: init}, session: session_id}
  - {when: {type: message, role: assistant}, delta: content}
  - {when: {type: tool_use}, tool: tool_name, input: parameters}
  - {when: {type: error}, notice: message}
  - {when: {type: result, status: error}, failure: error.message}
  - when: {type: result}
    ends_turn: true
    usage:
      covers: attempt
      input: stats.input_tokens
      output: stats.output_tokens
      cache_read: stats.cached
      input_includes_cache: true

shim:
  probes: [-v, --version, -h, --help]
