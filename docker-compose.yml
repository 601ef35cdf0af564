# Set POSTGRES_PASSWORD and HAZEGRID_ADMIN_KEY, for example in a file named .env beside this one.
name: hazegrid

x-hazegrid: &hazegrid
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    HAZEGRID_DATABASE_URL: postgresql://hazegrid@database/hazegrid
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random text}
    HAZEGRID_ADMIN_KEY: ${HAZEGRID_ADMIN_KEY:?Set HAZEGRID_ADMIN_KEY to a long random text}
    HAZEGRID_PUBLIC_READ: ${HAZEGRID_PUBLIC_READ:-false}
    HAZEGRID_WINTER_DECEMBER: ${HAZEGRID_WINTER_DECEMBER:-same}
  volumes:
    - data:/data
    - models:/models_store

services:
  database:
    image: postgis/postgis:17-3.5
    restart: unless-stopped
    shm_size: 512m
    environment:
      POSTGRES_USER: hazegrid
      POSTGRES_DB: hazegrid
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random text}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first start runs a temporary server on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hazegrid]
      interval: 5s
      start_period: 60s

  api:
    <<: *hazegrid
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - ${HAZEGRID_BIND:-127.0.0.1:8000}:8000
    depends_on:
      database:
        condition: service_healthy
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=5)
      interval: 10s
      start_period: 60s

  worker:
    <<: *hazegrid
    command: [worker]
    depends_on:
      api:
        condition: service_healthy
    healthcheck:
      test: [CMD, hazegrid, worker, --check]
      interval: 30s
      start_period: 60s

volumes:
  database:
  data:
  models:
