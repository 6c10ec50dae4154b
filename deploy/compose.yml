# Put the three secrets in a file called .env beside this one, then: docker compose up -d
# A variable that has no value below is optional, and comes from .env too.
name: pipeproof

x-shared-settings: &shared-settings
  PIPEPROOF_EXECUTOR_TOKEN: ${PIPEPROOF_EXECUTOR_TOKEN:?make one with openssl rand -hex 32}
  PIPEPROOF_LOG_LEVEL:
  PIPEPROOF_MAX_REPOSITORY_MIB:
  PIPEPROOF_MODEL:
  PIPEPROOF_MODEL_URL:
  PIPEPROOF_OFFLINE:
  PIPEPROOF_SANDBOX_JOBS:

services:
  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    environment:
      POSTGRES_USER: pipeproof
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, -h, localhost, -U, pipeproof]
      interval: 5s

  server:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: server
      # Any that .env does not set keeps the Dockerfile's default.
      args: &build-args [GO_IMAGE, SERVER_BASE_IMAGE, SANDBOX_BASE_IMAGE, MICROMAMBA_IMAGE]
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      <<: *shared-settings
      DATABASE_URL: postgres://pipeproof:${POSTGRES_PASSWORD}@postgres/pipeproof?sslmode=disable
      PIPEPROOF_SECRET_KEY: ${PIPEPROOF_SECRET_KEY:?make one with openssl rand -hex 32}
      PIPEPROOF_EXECUTOR_URL: http://executor:8081
      PIPEPROOF_URL:
      PIPEPROOF_OPERATORS:
      PIPEPROOF_OPERATOR_TOKEN:
      PIPEPROOF_DAILY_ATTACKS:
      PIPEPROOF_DAILY_PROOFS:
      PIPEPROOF_RETENTION_DAYS:
      PIPEPROOF_OSV_URL:
      PIPEPROOF_OTHER_WEBHOOK_SECRETS:
      GITHUB_WEB_URL:
      GITHUB_V3_API_URL:
      GITHUB_APP_INTEGRATION_ID:
      GITHUB_APP_PRIVATE_KEY:
      GITHUB_APP_WEBHOOK_SECRET:
      GITHUB_OAUTH_CLIENT_ID:
      GITHUB_OAUTH_CLIENT_SECRET:
    # Put a proxy with TLS in front.
    ports: ["127.0.0.1:8080:8080"]
    volumes: [mirrors:/var/cache/pipeproof]
    networks: [database, work]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 90s
    healthcheck:
      test: [CMD, curl, -fsS, "http://localhost:8080/readyz"]
      interval: 10s

  # It cannot reach the database, and never sees the App's key.
  executor:
    build: {context: .., dockerfile: deploy/Dockerfile, target: sandbox, args: *build-args}
    restart: unless-stopped
    environment:
      <<: *shared-settings
      PIPEPROOF_MODEL_KEY:
      PIPEPROOF_EGRESS_ALLOW:
      PIPEPROOF_CACHE_MIB:
      PIPEPROOF_SANDBOX_IMAGE:
      PIPEPROOF_SANDBOX_CPUS:
      PIPEPROOF_SANDBOX_DISK_MIB:
      PIPEPROOF_SANDBOX_MEMORY_MIB:
      PIPEPROOF_SANDBOX_MINUTES:
      PIPEPROOF_SANDBOX_OUTPUT_MIB:
      PIPEPROOF_SANDBOX_PROCESSES:
    # It makes namespaces, overlays and cgroups for its sandboxes, which themselves have no privilege.
    privileged: true
    init: true
    volumes: [sandboxes:/var/cache/pipeproof]
    networks: [work]
    stop_grace_period: 90s
    healthcheck:
      test: [CMD, curl, -fsS, "http://localhost:8081/readyz"]
      interval: 10s

networks:
  database: {internal: true}
  work: {}

volumes:
  postgres: {}
  mirrors: {}
  sandboxes: {}
