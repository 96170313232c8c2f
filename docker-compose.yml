# One container a service. docs/compose.md goes from `docker compose up` to a result.

x-container: &container
  user: "10001:10001"
  init: true
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}

x-health: &health
  test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8421/healthz"]
  interval: 3s
  timeout: 5s
  start_period: 2m

x-after-init: &after-init
  # A new init may write new users, which NATS and Redis read as they start.
  init: {condition: service_completed_successfully, restart: true}

# These win over .env.
x-environment: &environment
  EVOMESH_HOME: /var/lib/evomesh
  EVOMESH_CONFIG: /evomesh.toml
  EVOMESH_GGUF: ${EVOMESH_GGUF:+/model.gguf}
  EVOMESH_HOST: 0.0.0.0
  EVOMESH_PORT: "8420"
  EVOMESH_HEALTH_PORT: "8421"
  EVOMESH_GATEWAY_URL: http://gateway:8420
  EVOMESH_NATS_URL: nats://nats:4222
  EVOMESH_REDIS_URL: redis://redis:6379
  EVOMESH_MODEL_URL: http://model:8421
  EVOMESH_DASHBOARD_URL: http://127.0.0.1:${EVOMESH_DASHBOARD_PORT:-8430}

x-service: &service
  <<: *container
  image: evomesh:local
  pull_policy: never # init builds it
  tmpfs: [/tmp]
  configs: [evomesh.toml]
  env_file: [deploy/shell.env, {path: .env, required: false}]
  environment: &keyless {<<: *environment, OPENAI_API_KEY: "", OPENAI_BASE_URL: ""}
  healthcheck: *health
  depends_on: &after-servers
    <<: *after-init
    nats: {condition: service_healthy}
    redis: {condition: service_healthy}
    model: {condition: service_healthy}

# Only these hold a model's key.
x-model-user: &model-user
  <<: *service
  env_file: [deploy/shell.env, {path: .env, required: false}, {path: keys/.env, required: false}]
  environment: *environment
  extra_hosts: ["host.docker.internal:host-gateway"]

services:
  gateway:
    <<: *service
    command: evomesh serve gateway
    volumes: [gateway-secrets:/var/lib/evomesh/secrets/gateway:ro, gateway-cache:/cache]
    env_file: [deploy/shell.env, {path: .env, required: false}, {path: keys/webhooks.env, required: false}]
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:${EVOMESH_PORT:-8420}:8420"]

  # Only this opens the database, and only this holds the embedder's key.
  memory:
    <<: *service
    command: evomesh serve memory
    volumes:
      - memory-secrets:/var/lib/evomesh/secrets/memory:ro
      - memory:/var/lib/evomesh/memory
      # The gateway of version 0.1 left its embedder and its snapshots in these two.
      - gateway-cache:/cache
      - snapshots:/var/lib/evomesh/snapshots
    env_file:
      - deploy/shell.env
      - {path: .env, required: false}
      - {path: keys/embedding.env, required: false}
      - {path: keys/database.env, required: false}
    environment:
      <<: *keyless
      PGPASSFILE: /var/lib/evomesh/secrets/memory/pgpass
    depends_on:
      <<: *after-servers
      postgres: {condition: service_healthy, required: false}
    extra_hosts: ["host.docker.internal:host-gateway"]
    healthcheck: {<<: *health, start_period: 30m} # the first start downloads the embedder

  teams:
    <<: *service
    command: evomesh serve teams
    volumes: [teams-secrets:/var/lib/evomesh/secrets/teams:ro]

  structures:
    <<: *service
    command: evomesh serve structures
    volumes: [structures-secrets:/var/lib/evomesh/secrets/structures:ro]

  agents:
    <<: *model-user
    command: evomesh serve agents
    volumes: [agents-secrets:/var/lib/evomesh/secrets/agents:ro]

  grader:
    <<: *model-user
    command: evomesh serve grader
    volumes: [grader-secrets:/var/lib/evomesh/secrets/grader:ro]

  codream:
    <<: *service
    command: evomesh serve codream
    volumes: [codream-secrets:/var/lib/evomesh/secrets/codream:ro]

  lifecycle:
    <<: *service
    command: evomesh serve lifecycle
    volumes: [lifecycle-secrets:/var/lib/evomesh/secrets/lifecycle:ro]

  meta_sag:
    <<: *model-user
    command: evomesh serve meta_sag
    volumes: [meta_sag-secrets:/var/lib/evomesh/secrets/meta_sag:ro, broker:/var/lib/evomesh/broker]

  # Calls the MCP servers of evomesh.toml. Only this holds their keys.
  tools:
    <<: *service
    command: evomesh serve tools
    volumes: [tools-secrets:/var/lib/evomesh/secrets/tools:ro]
    env_file: [deploy/shell.env, {path: .env, required: false}, {path: keys/tools.env, required: false}]
    extra_hosts: ["host.docker.internal:host-gateway"]

  # `docker compose exec gateway evomesh dashboard` prints the link that signs in.
  dashboard:
    <<: *service
    command: evomesh serve dashboard
    volumes: [dashboard-secrets:/var/lib/evomesh/secrets/dashboard:ro]
    ports: ["127.0.0.1:${EVOMESH_DASHBOARD_PORT:-8430}:8420"]
    depends_on: *after-init
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8420/healthz"]

  # Makes the secrets and the configuration, checks a named model, and ends.
  init:
    <<: *model-user
    build: {context: ., dockerfile: deploy/Dockerfile}
    command: evomesh serve init
    restart: "no"
    healthcheck: {disable: true}
    depends_on: {}
    volumes:
      - home:/var/lib/evomesh
      - broker:/var/lib/evomesh/broker
      - jetstream:/var/lib/evomesh/jetstream
      - redis:/var/lib/evomesh/redis
      - postgres:/var/lib/evomesh/postgres
      - postgres-secrets:/var/lib/evomesh/secrets/postgres
      - model-secrets:/var/lib/evomesh/secrets/model
      - gateway-secrets:/var/lib/evomesh/secrets/gateway
      - memory-secrets:/var/lib/evomesh/secrets/memory
      - teams-secrets:/var/lib/evomesh/secrets/teams
      - structures-secrets:/var/lib/evomesh/secrets/structures
      - agents-secrets:/var/lib/evomesh/secrets/agents
      - grader-secrets:/var/lib/evomesh/secrets/grader
      - codream-secrets:/var/lib/evomesh/secrets/codream
      - lifecycle-secrets:/var/lib/evomesh/secrets/lifecycle
      - meta_sag-secrets:/var/lib/evomesh/secrets/meta_sag
      - tools-secrets:/var/lib/evomesh/secrets/tools
      - dashboard-secrets:/var/lib/evomesh/secrets/dashboard

  # Serves the embedded model, or idles if a model is named.
  model:
    <<: *service
    command: evomesh serve model
    volumes: [model-secrets:/var/lib/evomesh/secrets/model:ro, model-cache:/cache]
    configs: [evomesh.toml, model.gguf]
    depends_on: *after-init
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8421/health"]
      start_period: 2h # the first start downloads about 1 GB

  # An empty volume takes its owner from the image of each container that is created on it, and
  # all are created before init runs. `nocopy` keeps the official images from taking init's volumes.
  nats:
    <<: *container
    image: nats:2.15.1-alpine
    command: nats-server -c /var/lib/evomesh/broker/nats.conf
    volumes:
      - broker:/var/lib/evomesh/broker:ro,nocopy
      - jetstream:/var/lib/evomesh/jetstream:nocopy
    ports: ["127.0.0.1:${EVOMESH_NATS_PORT:-4222}:4222"]
    depends_on: *after-init
    healthcheck: *health

  redis:
    <<: *container
    image: redis:8.8-alpine
    entrypoint: redis-server # the image's own would load modules
    command: redis.conf
    working_dir: /data
    volumes: [redis:/data:nocopy]
    depends_on: *after-init
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep -q NOAUTH] # it is up, and lets no stranger in

  # `--profile postgres` adds this, in place of SQLite; see docs/compose.md.
  postgres:
    <<: *container
    profiles: [postgres]
    image: postgres:17-bookworm
    environment:
      POSTGRES_USER: evomesh
      POSTGRES_PASSWORD_FILE: /secrets/password
      PGDATA: /var/lib/postgresql/data/pool
    volumes: [postgres:/var/lib/postgresql/data:nocopy, "postgres-secrets:/secrets:ro,nocopy"]
    tmpfs: [/tmp, "/var/run/postgresql:uid=10001"]
    depends_on: {init: {condition: service_completed_successfully}}
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, evomesh] # by TCP, which opens after its set-up

  # `--profile monitoring` adds these two; see docs/observability.md.
  prometheus:
    <<: *container
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    user: "65534:65534" # the image's own, who owns /prometheus
    configs: [{source: prometheus.yml, target: /etc/prometheus/prometheus.yml}]
    volumes: [prometheus:/prometheus]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]

  jaeger:
    <<: *container
    profiles: [monitoring]
    image: jaegertracing/jaeger:2.14.0
    command: --config /jaeger.yml
    configs: [jaeger.yml]
    tmpfs: [/tmp]
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]

configs:
  prometheus.yml:
    file: deploy/prometheus.yml
  jaeger.yml:
    file: deploy/jaeger.yml
  evomesh.toml:
    file: ${EVOMESH_CONFIG:-/dev/null}
  model.gguf:
    file: ${EVOMESH_GGUF:-/dev/null}

volumes:
  home:
  broker:
  jetstream:
  redis:
  memory:
  postgres:
  snapshots:
  gateway-cache:
  model-cache:
  prometheus:
  model-secrets:
  postgres-secrets:
  gateway-secrets:
  memory-secrets:
  teams-secrets:
  structures-secrets:
  agents-secrets:
  grader-secrets:
  codream-secrets:
  lifecycle-secrets:
  meta_sag-secrets:
  tools-secrets:
  dashboard-secrets:
