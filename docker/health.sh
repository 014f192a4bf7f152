#!/usr/bin/env bash
# Succeeds if keyfan answers on KEYFAN_PORT, with or without TLS. A demand for a password or a certificate is an
# answer too, so the check needs neither. It does not ask about the cluster: a restart of the proxy would not mend that.
answers() { [[ $(timeout 2 redis-cli -p "$KEYFAN_PORT" "$@" PING 2>&1) =~ ^(PONG|NOAUTH) ]]; }
demands_certificate() {
  [[ $(timeout 1 openssl s_client -connect "127.0.0.1:$KEYFAN_PORT" </dev/null 2>&1) == *"Requested Signature Algorithms"* ]]
}
answers || answers --tls --insecure || demands_certificate
