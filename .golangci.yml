version: "2"
linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - lll
    - misspell
    - nolintlint
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    lll:
      line-length: 120
    errorlint:
      errorf: true
      asserts: true
      comparison: true
    # forbidigo matches the identifiers that code uses. It does not read comments or strings.
    forbidigo:
      exclude-godoc-examples: false
      forbid:
        - pattern: '(^|\.)(patience|folders?|wanted|eventually)([A-Z]|$)|(Patience|Folders?|Wanted|Eventually)([A-Z]|$)'
          msg: use the technical term (timeout, directory, expected, waitUntil)
        - pattern: '(^|\.)(?i:furnish|equip|mend|lend|parcel|attic|leash|gravest|unfitted|world)([A-Z]|$)|World$'
          msg: name the operation or object in standard technical terms, not with a metaphor
        - pattern: '(^|\.)want([A-Z]|$)'
          msg: name a value "expected" and an assertion function "assert..."
  exclusions:
    presets: [std-error-handling]
    rules:
      # The name of this field is a key in a stored gob file.
      - {path: ^internal/layer/, text: IsFolder, linters: [forbidigo]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/cordon/cordon]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  timeout: 10m
