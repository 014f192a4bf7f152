# keyfan with the password line of config/container.yaml in use, and without its admin line.
services:
  keyfan:
    environment: {KEYFAN_PASSWORD: a secret}
    volumes: ["${CONFIG_WITH_PASSWORD}:/etc/keyfan:ro"]
