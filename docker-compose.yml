# docker compose up                          one server, on http://127.0.0.1:8000
# docker compose --profile replicas up nginx two servers behind nginx, on http://127.0.0.1:8080
# docker compose --profile bucket up on-bucket
#                                            one server on a MinIO bucket, on http://127.0.0.1:8090
# docker compose --profile cluster run --rm trainer \
#     train iris /data/iris.csv --target species --cluster tcp://scheduler:8786
name: separatrix

x-hardened: &hardened
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  mem_limit: 8g
  pids_limit: 1024

x-server: &server
  <<: *hardened
  build: .
  restart: unless-stopped
  stop_grace_period: 60s
  volumes: ["models:/models"]
  environment: &environment
    SEPARATRIX_API_KEY: ${SEPARATRIX_API_KEY:-}
    SEPARATRIX_PREDICT_KEY: ${SEPARATRIX_PREDICT_KEY:-}
    # Ports are published on loopback only. A key, once set, is required regardless.
    SEPARATRIX_ALLOW_ANONYMOUS: "true"
    SEPARATRIX_ALLOWED_HOSTS: separatrix,nginx
    SEPARATRIX_MAX_FIT_BYTES: "3221225472" # Two fits of 3 GiB leave room for the server.

# Dask runs whatever it is sent, so it has a network of its own and publishes no port.
x-dask: &dask
  <<: *hardened
  build: { context: ., args: { EXTRA: cluster } }
  profiles: [cluster]
  networks: [cluster]
  healthcheck: { disable: true }

services:
  separatrix:
    <<: *server
    ports: ["127.0.0.1:8000:8000"]

  replica-1: &replica
    <<: *server
    profiles: [replicas]

  replica-2: *replica

  nginx:
    <<: *hardened
    image: nginx:1.28-alpine
    profiles: [replicas]
    user: "101:101"
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    restart: unless-stopped
    mem_limit: 256m
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      replica-1: { condition: service_healthy, restart: true }
      replica-2: { condition: service_healthy, restart: true }

  on-bucket:
    <<: *server
    profiles: [bucket]
    volumes: []
    networks: [default, bucket]
    ports: ["127.0.0.1:8090:8000"]
    environment:
      <<: *environment
      SEPARATRIX_STORE: s3://models
      AWS_ENDPOINT_URL: http://minio:9000
      AWS_ALLOW_HTTP: "true"
      AWS_ACCESS_KEY_ID: &bucket-user separatrix
      AWS_SECRET_ACCESS_KEY: &bucket-secret ${BUCKET_SECRET:-only-on-this-network}
    depends_on:
      minio: { condition: service_healthy }

  # It publishes no port, and only the server shares its network.
  minio:
    <<: *hardened
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    profiles: [bucket]
    networks: [bucket]
    restart: unless-stopped
    mem_limit: 2g
    entrypoint: [sh, -c, "mkdir -p /data/models && exec minio server /data"]
    volumes: ["bucket:/data"]
    environment:
      HOME: /tmp
      MINIO_ROOT_USER: *bucket-user
      MINIO_ROOT_PASSWORD: *bucket-secret
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    healthcheck: { test: [CMD, mc, ready, local], interval: 2s, retries: 30 }

  scheduler:
    <<: *dask
    entrypoint: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]

  worker:
    <<: *dask
    entrypoint: [dask, worker, "tcp://scheduler:8786", --no-dashboard, --nthreads, "1", --memory-limit, 7GiB]
    volumes: ["${DATA:-./examples}:/data:ro"]
    depends_on: [scheduler]
    deploy: { replicas: 2 }

  trainer:
    <<: *dask
    command: [--help]
    volumes: ["${DATA:-./examples}:/data:ro", "models:/models"]
    depends_on: [worker]

volumes:
  models:
  bucket:

networks:
  cluster: { internal: true }
  bucket: { internal: true }
