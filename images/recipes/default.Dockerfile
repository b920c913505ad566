# The image for engines that cannot show the host's toolchains: git, a C
# compiler, Go, Node, Python, Rust and Java. Cordon brings the user and the home.
FROM golang:1.27-trixie AS go
FROM node:26-trixie AS node
FROM rust:1-slim-trixie AS rust

FROM debian:trixie-slim
RUN apt-get update && apt-get install --yes --no-install-recommends \
        build-essential ca-certificates curl default-jdk-headless git git-lfs jq less maven \
        openssh-client pkg-config procps python-is-python3 python3-dev python3-pip python3-venv \
        ripgrep unzip xz-utils \
    && rm -rf /var/lib/apt/lists/*
COPY --from=go /usr/local/go /usr/local/go
COPY --from=node /usr/local /usr/local
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV LANG=C.UTF-8 \
    RUSTUP_HOME=/usr/local/rustup \
    PATH=/usr/local/go/bin:/usr/local/cargo/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
