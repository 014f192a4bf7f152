# Stands in for the official Redis image where there is no registry: the same user and data directory.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends redis-server \
 && install -d -o redis -g redis /data
