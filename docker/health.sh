#!/usr/bin/env bash
# Succeeds if keyfan answers on KEYFAN_PORT, with or without TLS. NOAUTH is an answer too, so the check
# needs no password. It does not ask about the cluster: a restart of the proxy would not mend that.
answers() { [[ $(timeout 2 redis-cli -p "$KEYFAN_PORT" "$@" PING 2>&1) =~ ^(PONG|NOAUTH) ]]; }
answers || answers --tls --insecure
