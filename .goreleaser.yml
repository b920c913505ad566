version: 2
project_name: cordon

before:
  hooks:
    # Every package carries both guests, since a cluster's nodes may differ from the client.
    - make guests manual

builds:
  - main: ./cmd/cordon
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/cordon/cordon/internal/cli.release={{ .Version }}"]
    goos: [linux, darwin]
    goarch: [amd64, arm64]

archives:
  - files:
      - LICENSE
      - README.md
      - docs
      - {src: bin/guests/*, strip_parent: true}
      - {src: bin/manual/man, dst: man}
      - {src: bin/manual/completions, dst: completions}

nfpms:
  - formats: [deb]
    description: Runs commands and coding agents in a sandbox, and hands back a diff.
    maintainer: The Cordon project
    homepage: https://github.com/cordon/cordon
    license: MIT
    dependencies: ["git (>= 1:2.34)"]
    contents:
      - {src: bin/guests/*, dst: /usr/lib/cordon/}
      - {src: bin/manual/man/*, dst: /usr/share/man/man1/}
      - {src: bin/manual/completions/cordon.bash, dst: /usr/share/bash-completion/completions/cordon}
      - {src: bin/manual/completions/cordon.zsh, dst: /usr/share/zsh/vendor-completions/_cordon}
      - {src: bin/manual/completions/cordon.fish, dst: /usr/share/fish/vendor_completions.d/cordon.fish}
      - {src: LICENSE, dst: /usr/share/doc/cordon/copyright}

snapshot:
  version_template: "{{ .Version }}~{{ .ShortCommit }}"

changelog:
  disable: true
