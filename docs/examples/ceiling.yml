# /etc/cordon/policy.yml: the upper bound on every run on this machine.
# It grants nothing by itself. A key that is absent imposes no bound.
network:
  allow:
    - api.anthropic.com
    - api.openai.com
    - "*.corp.example.com"
  deny: [vault.corp.example.com]
files:
  hide: ["**/*.tfstate", "**/*.pem"]
  readonly: [.github/workflows]
commands:
  deny: ["git push *"]
env:
  pass: [RUST_LOG, GOFLAGS]
limits: {disk: 50G}

engines: [native, docker]
images: [host, "registry.corp.example.com/**"]
builds: false
agents: [claude, codex]
mounts: [/opt/datasets]
host_ports: [5432]
publish: [3000, 8080]
hooks: false
trust: pinned # `cordon policy trust` works, and --trust does not
