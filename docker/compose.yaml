# The API, Postgres and two toolchain workers. docs/operations.md says how to start it.
x-service: &service
  read_only: true
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s
  tmpfs: [/tmp]
  volumes: ["blobs:/blobs", /data]
  depends_on:
    postgres: { condition: service_healthy }
x-store: &store
  DPC_DATABASE_URL: postgres://dpc@postgres/dpc
  # In the URL, a password with `/`, `@` or `#` would have to be escaped.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
  DPC_BLOB_URL: /blobs

services:
  api:
    <<: *service
    image: dpc-api
    build:
      context: ..
      dockerfile: docker/service.Dockerfile
      args: { BASE: "${BASE:-debian:forky-slim}", BUILDER: "${BUILDER:-rust:1.95-bookworm}" }
    environment: { <<: *store, DPC_WORKERS: "0" }
    ports: ["${DPC_PUBLISH:-127.0.0.1:8080}:8080"]
    networks: [default, store]

  # Its tools run inside its own container, which reaches the database and nothing else.
  worker:
    <<: *service
    image: dpc-worker
    build:
      context: ..
      dockerfile: docker/service.Dockerfile
      args: { BASE: "${TOOLCHAIN:-dpc-toolchain}", BUILDER: "${BUILDER:-rust:1.95-bookworm}" }
    command: [worker, --require-backend, "ocloc,iga"]
    environment: *store
    networks: [store]
    pids_limit: 1024
    deploy: { replicas: 2 }

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    environment:
      # The image's own data folder moved in Postgres 18, so the volume has a place that no version uses.
      PGDATA: /pgdata
      POSTGRES_USER: dpc
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dpc]
      interval: 2s
      retries: 60
    volumes: ["postgres:/pgdata"]
    networks: [store]

networks:
  default: {}
  store: { internal: true }

volumes:
  blobs: {}
  postgres: {}
