# Cordon and git, for a CI job. Give the job a Docker daemon or a cluster to start sandboxes in.
ARG GO_IMAGE=golang:1.27
ARG BASE_IMAGE=buildpack-deps:trixie-scm

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/cordon ./cmd/cordon

FROM ${BASE_IMAGE}
COPY --from=build /out/cordon /usr/local/bin/cordon
CMD ["cordon", "--help"]
