# Set POSTGRES_PASSWORD and HAZEGRID_ADMIN_KEY, for example in a file named .env beside this one.
# A variable that has no value here is passed on from there, if it is set.
name: hazegrid

# Without these, the files are kept in the volumes.
x-store: &store
  HAZEGRID_FILE_STORE:
  AWS_ENDPOINT_URL:
  AWS_DEFAULT_REGION:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  HAZEGRID_COPIES_GB:
  HAZEGRID_MEMORY_CACHE_GB:

x-image: &image
  build:
    context: .
    args:
      TORCH_INDEX_URL:
  init: true
  restart: unless-stopped

x-hazegrid: &hazegrid
  <<: *image
  stop_grace_period: 30s
  environment:
    <<: *store
    FORWARDED_ALLOW_IPS:
    HAZEGRID_CORS_ORIGINS:
    HAZEGRID_DASK_SCHEDULER:
    HAZEGRID_JOB_DAYS:
    HAZEGRID_JOB_MEMORY_GB:
    HAZEGRID_JOB_SECONDS:
    HAZEGRID_KEY_RATE:
    HAZEGRID_MAPS_GB:
    HAZEGRID_FORECAST_DAYS:
    HAZEGRID_PUBLIC_RATE:
    HAZEGRID_PUBLIC_READ:
    HAZEGRID_QUEUED_JOBS:
    HAZEGRID_WINTER_DECEMBER:
    HAZEGRID_WORKER_TIMEOUT_SECONDS:
    HAZEGRID_DATABASE_URL: postgresql://hazegrid@database/hazegrid
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random text}
    HAZEGRID_ADMIN_KEY: ${HAZEGRID_ADMIN_KEY:?Set HAZEGRID_ADMIN_KEY to a long random text}
  volumes:
    - data:/data
    - models:/models_store

services:
  database:
    build:
      context: migrations # any small folder, since nothing is copied
      # The image postgis/postgis has no build for Arm.
      dockerfile_inline: |
        FROM postgres:17-trixie
        RUN apt-get update \
            && apt-get install --yes --no-install-recommends postgresql-17-postgis-3 \
            && rm -rf /var/lib/apt/lists/*
    restart: unless-stopped
    shm_size: 512m
    environment:
      POSTGRES_USER: hazegrid
      POSTGRES_DB: hazegrid
      # As the private database has it. Other locales may sort anew with each Debian release.
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random text}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first start runs a temporary server on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hazegrid]
      interval: 5s
      start_period: 60s

  # It has the image's health check.
  api:
    <<: *hazegrid
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - ${HAZEGRID_BIND:-127.0.0.1:8000}:8000
    depends_on:
      database:
        condition: service_healthy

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

  # `docker compose --profile follow up`. FOLLOW is an example's name, or a data set file in
  # FOLLOW_FOLDER. The file follow.env can hold the hosts' credentials.
  follow:
    profiles: [follow]
    <<: *image
    # Downloads go through any proxy that Docker sets, but that proxy cannot reach the API.
    entrypoint: [sh, -c, 'no_proxy="api,$${no_proxy:-$$NO_PROXY}" exec hazegrid "$$@"', sh]
    command: [follow, "${FOLLOW:-airnow}"]
    working_dir: /datasets
    env_file:
      - path: follow.env
        required: false
    environment:
      HAZEGRID_URL: http://api:8000
      HAZEGRID_API_KEY: ${HAZEGRID_ADMIN_KEY:?Set HAZEGRID_ADMIN_KEY to a long random text}
    volumes:
      - following:/data
      - ${FOLLOW_FOLDER:-./examples}:/datasets:ro
    depends_on:
      api:
        condition: service_healthy
    healthcheck:
      disable: true

  # `docker compose --profile cluster up`, with HAZEGRID_DASK_SCHEDULER=tcp://scheduler:8786.
  # Dask runs whatever it is sent, so its port is never published.
  scheduler:
    profiles: [cluster]
    <<: *image
    entrypoint: [dask, scheduler, --port=8786, --no-dashboard]
    command: []
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786), 5)"]
      interval: 10s
      start_period: 30s

  dask-worker:
    profiles: [cluster]
    <<: *image
    entrypoint: [dask, worker, "tcp://scheduler:8786", --nthreads=1, --no-dashboard]
    # By default a worker with one thread gets only one core's share of the memory.
    command: ["--memory-limit=${DASK_MEMORY:-0.5}"]
    environment: *store
    volumes:
      - data:/data:ro
    working_dir: /tmp
    deploy:
      replicas: ${DASK_WORKERS:-2}
    depends_on:
      scheduler:
        condition: service_healthy
    healthcheck:
      disable: true

volumes:
  database:
  data:
  models:
  following:
