# Build from the top of the repository:
#   docker build -f deploy/Dockerfile --target server  -t pipeproof .
#   docker build -f deploy/Dockerfile --target sandbox -t pipeproof-sandbox .

FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /pipeproof ./cmd/pipeproof

# The server runs no repository's code, so it needs no privilege. It sends that work to an executor.
FROM debian:bookworm-slim AS server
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
FROM debian:bookworm AS sandbox
COPY deploy/packages.sh /tmp/
RUN /tmp/packages.sh sandbox
COPY --from=mambaorg/micromamba:2.3.2 /bin/micromamba /usr/local/bin/
COPY --from=build /usr/local/go /usr/local/go
COPY --from=build /pipeproof /usr/local/bin/
ENV PATH=/usr/local/go/bin:$PATH PIPEPROOF_DATA_DIR=/var/lib/pipeproof PIPEPROOF_CACHE_DIR=/var/cache/pipeproof PIPEPROOF_SANDBOX=bwrap
# Sandboxes are overlays, which cannot lie on the image's own overlay.
VOLUME /var/cache/pipeproof
EXPOSE 8081
ENTRYPOINT ["pipeproof"]
CMD ["executor", "--addr", ":8081"]
