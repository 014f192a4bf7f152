# The image as it is put before an existing cluster: nothing mounted, and only the seeds given.
services:
  bare:
    image: ${KEYFAN_IMAGE}
    environment: {KEYFAN_SEEDS: "redis-1:6379"}
    depends_on:
      form-cluster: {condition: service_completed_successfully}
