# keyfan in front of three primaries and three replicas; see docs/guides/install.md.
name: keyfan

x-redis: &redis
  image: ${REDIS_IMAGE:-redis:7.2-bookworm}
  user: redis
  working_dir: /data
  entrypoint: [bash, /cluster.sh]
  environment:
    NODES: redis-1 redis-2 redis-3 redis-4 redis-5 redis-6

x-node: &node
  <<: *redis
  restart: unless-stopped
  stop_grace_period: 20s # A primary waits up to 10 s for its replica to catch up.

x-script: &script ./cluster.sh:/cluster.sh:ro

services:
  redis-1: {<<: *node, command: [node, redis-1], volumes: [*script, "redis-1:/data"]}
  redis-2: {<<: *node, command: [node, redis-2], volumes: [*script, "redis-2:/data"]}
  redis-3: {<<: *node, command: [node, redis-3], volumes: [*script, "redis-3:/data"]}
  redis-4: {<<: *node, command: [node, redis-4], volumes: [*script, "redis-4:/data"]}
  redis-5: {<<: *node, command: [node, redis-5], volumes: [*script, "redis-5:/data"]}
  redis-6: {<<: *node, command: [node, redis-6], volumes: [*script, "redis-6:/data"]}

  form-cluster:
    <<: *redis
    command: [form]
    volumes: [*script]
    depends_on: [redis-1, redis-2, redis-3, redis-4, redis-5, redis-6]

  keyfan:
    image: ${KEYFAN_IMAGE:-keyfan}
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: [BASE_IMAGE]
    pull_policy: never # The name is a local one; a registry's image of that name would be a stranger's.
    environment:
      KEYFAN_SEEDS: redis-1:6379,redis-2:6379,redis-3:6379,redis-4:6379,redis-5:6379,redis-6:6379
      KEYFAN_PORT: ${KEYFAN_PORT:-6380}
      KEYFAN_ADMIN: 0.0.0.0:9180
    ports:
      - 127.0.0.1:${KEYFAN_PORT:-6380}:${KEYFAN_PORT:-6380}
      - 127.0.0.1:${KEYFAN_ADMIN_PORT:-9180}:9180
    volumes: [../config:/etc/keyfan:ro]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    depends_on:
      form-cluster: {condition: service_completed_successfully}

  prometheus:
    profiles: [prometheus]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v2.53.0}
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: [./prometheus:/etc/prometheus:ro, "prometheus:/prometheus"]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

volumes: {prometheus: {}, redis-1: {}, redis-2: {}, redis-3: {}, redis-4: {}, redis-5: {}, redis-6: {}}
