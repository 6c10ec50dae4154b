# Put the three secrets in a file called .env beside this one, then: docker compose up -d
name: pipeproof

services:
  postgres:
    image: postgres:17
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
    build: {context: .., dockerfile: deploy/Dockerfile, target: server}
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      DATABASE_URL: postgres://pipeproof:${POSTGRES_PASSWORD}@postgres/pipeproof?sslmode=disable
      PIPEPROOF_URL: ${PIPEPROOF_URL:-}
      PIPEPROOF_SECRET_KEY: ${PIPEPROOF_SECRET_KEY:?make one with openssl rand -hex 32}
      PIPEPROOF_EXECUTOR_URL: http://executor:8081
      PIPEPROOF_EXECUTOR_TOKEN: ${PIPEPROOF_EXECUTOR_TOKEN:?make one with openssl rand -hex 32}
      PIPEPROOF_MODEL: ${PIPEPROOF_MODEL:-}
      PIPEPROOF_MODEL_URL: ${PIPEPROOF_MODEL_URL:-}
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
    build: {context: .., dockerfile: deploy/Dockerfile, target: sandbox}
    restart: unless-stopped
    environment:
      PIPEPROOF_EXECUTOR_TOKEN: ${PIPEPROOF_EXECUTOR_TOKEN}
      PIPEPROOF_MODEL: ${PIPEPROOF_MODEL:-}
      PIPEPROOF_MODEL_URL: ${PIPEPROOF_MODEL_URL:-}
      PIPEPROOF_MODEL_KEY: ${PIPEPROOF_MODEL_KEY:-}
    # It makes namespaces, overlays and cgroups for its sandboxes, which themselves have no privilege.
    privileged: true
    init: true
    volumes: [sandboxes:/var/cache/pipeproof]
    networks: [work]
    stop_grace_period: 90s

networks:
  database: {internal: true}
  work: {}

volumes:
  postgres: {}
  mirrors: {}
  sandboxes: {}
