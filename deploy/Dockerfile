# Build from the top of the repository:
#   docker build -f deploy/Dockerfile --target server  -t pipeproof .
#   docker build -f deploy/Dockerfile --target sandbox -t pipeproof-sandbox .

# Give other bases with --build-arg, such as a mirror's or ones pinned by digest.
# The server and the executor run a program linked against the builder's C library, so theirs must be no older.
ARG GO_IMAGE=golang:1.26.8-bookworm
ARG SERVER_BASE_IMAGE=debian:bookworm-slim
ARG SANDBOX_BASE_IMAGE=debian:bookworm
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2.3.2

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /pipeproof ./cmd/pipeproof

# The server runs no repository's code, so it needs no privilege. It sends that work to an executor.
FROM ${SERVER_BASE_IMAGE} AS server
COPY deploy/packages.sh /tmp/
RUN /tmp/packages.sh server \
    && useradd --uid 10001 --user-group --home-dir /var/lib/pipeproof --create-home pipeproof \
    && install -d -o pipeproof /var/cache/pipeproof
COPY --from=build /pipeproof /usr/local/bin/
ENV PIPEPROOF_DATA_DIR=/var/lib/pipeproof PIPEPROOF_CACHE_DIR=/var/cache/pipeproof
USER 10001
EXPOSE 8080
ENTRYPOINT ["pipeproof"]
CMD ["serve", "--addr", ":8080"]

# A sandbox sees this image's /usr, so it holds what GitHub's runners have and most jobs expect.
FROM ${SANDBOX_BASE_IMAGE} AS sandbox
COPY deploy/packages.sh /tmp/
RUN /tmp/packages.sh sandbox
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY --from=build /usr/local/go /usr/local/go
COPY --from=build /pipeproof /usr/local/bin/
ENV PATH=/usr/local/go/bin:$PATH PIPEPROOF_DATA_DIR=/var/lib/pipeproof PIPEPROOF_CACHE_DIR=/var/cache/pipeproof PIPEPROOF_SANDBOX=bwrap
# Sandboxes are overlays, which cannot lie on the image's own overlay.
VOLUME /var/cache/pipeproof
EXPOSE 8081
ENTRYPOINT ["pipeproof"]
CMD ["executor", "--addr", ":8081"]
