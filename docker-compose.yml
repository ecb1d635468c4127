# PostgreSQL, a worker and the status page. Copy .env.example to .env and fill it in first: see docs/deployment.md.
name: rknn-triage

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    options: {max-size: 20m, max-file: "5"}

x-triage: &triage
  <<: *confined
  build: .
  # Reaps the processes that a killed job leaves.
  init: true
  depends_on:
    db: {condition: service_healthy}

x-database: &database
  TRIAGE_DATABASE_URL: postgresql://triage@db:5432/triage
  # Not in the URL, where some characters would have to be escaped.
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}

x-worker: &worker
  <<: *triage
  env_file: [.env]
  stop_grace_period: 20s
  healthcheck:
    test: [CMD, triage, status, --check]
    interval: 30s
    timeout: 20s
    start_period: 60s

services:
  db:
    <<: *confined
    image: postgres:17-bookworm
    user: postgres
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: triage
      POSTGRES_DB: triage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    shm_size: 256m
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image's first start opens only when the database is made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, triage]
      interval: 5s
      timeout: 5s
      start_period: 60s

  worker:
    <<: *worker
    command: [triage, worker]
    environment:
      <<: *database
      TRIAGE_WORKER_NAME: worker
      TRIAGE_DROP_FOLDER: /drop
    volumes:
      - home:/data/home
      - cache:/data/cache
      - ./drop:/drop:ro

  web:
    <<: *triage
    command: [triage, serve, --host, 0.0.0.0, --port, "8000"]
    # It runs no model and contacts no forum, so it gets none of the worker's tokens.
    environment:
      <<: *database
      TRIAGE_WEB_LOGINS: ${TRIAGE_WEB_LOGINS:?Set TRIAGE_WEB_LOGINS=name:password in .env}
      TRIAGE_WEB_HOSTS: ${TRIAGE_WEB_HOSTS:-}
    ports:
      - ${WEB_ADDRESS:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
      interval: 30s
      timeout: 10s
      start_period: 30s

  # Takes the jobs of the boards that are plugged into this machine: docker compose --profile boards up -d
  board-worker:
    <<: *worker
    profiles: [boards]
    command: [triage, worker, --boards-only]
    environment:
      <<: *database
      TRIAGE_WORKER_NAME: board-worker
      TRIAGE_WORKER_BOARDS: ${BOARDS:-*}
      # The other worker installs into the cache that they share.
      TRIAGE_RELEASE_SOURCES: none
    volumes:
      - home:/data/home
      - cache:/data/cache
      # The whole bus, because a board comes back under another number each time that it restarts.
      - /dev/bus/usb:/dev/bus/usb
    device_cgroup_rules: ["c 189:* rw"]
    # The host's group that may open the boards. 46 is plugdev on Debian and Ubuntu.
    group_add: ["${USB_GROUP:-46}"]

volumes:
  database:
  home:
  cache:
