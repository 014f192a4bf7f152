# Alerts for proxies scraped under the job name `keyfan`. docs/reference/monitoring.md describes the metrics.
groups:
  - name: keyfan
    rules:
      - alert: KeyfanDown
        expr: up{job="keyfan"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer on its admin address"

      - alert: KeyfanNodeInTrouble
        expr: keyfan_node_in_trouble == 1 and keyfan_node_primary == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use primary {{ $labels.node }}"
          description: Commands on its slots fail. The proxy's log gives the cause.

      - alert: KeyfanErrors
        expr: |
          sum by (instance, rule) (rate(keyfan_request_errors_total[5m]))
            > 0.05 * sum by (instance, rule) (rate(keyfan_requests_total[5m]))
          and sum by (instance, rule) (rate(keyfan_request_errors_total[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'Over 5% of the requests under rule "{{ $labels.rule }}" fail on {{ $labels.instance }}'
          description: keyfan_request_errors_total shows which commands.

      - alert: KeyfanSlowRequests
        expr: |
          histogram_quantile(0.99, sum by (instance, rule, le) (rate(keyfan_request_duration_seconds_bucket[5m]))) > 0.1
          and sum by (instance, rule) (rate(keyfan_request_duration_seconds_count[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Over 1% of the requests under rule "{{ $labels.rule }}" take over 100 ms on {{ $labels.instance }}'
          description: KEYFAN SLOWLOG GET lists them, with their fan-out.

      - alert: KeyfanUnevenLoad
        expr: |
          sum by (node) (rate(keyfan_node_commands_total[5m]))
            > 2 * scalar(avg(sum by (node) (rate(keyfan_node_commands_total[5m]) and keyfan_node_primary == 1)))
          and sum by (node) (rate(keyfan_node_commands_total[5m])) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} gets more than twice its share of the commands"
          description: The status page and KEYFAN HOTKEYS show which keys cause that.

      - alert: KeyfanMovesFail
        expr: |
          increase(keyfan_moves_total{result="failed"}[30m]) > 5
          and ignoring (result) increase(keyfan_moves_total{result="done"}[30m]) == 0
        labels: {severity: warning}
        annotations:
          summary: "Every move on {{ $labels.instance }} has failed for 30 minutes"
          description: Big keys stay as they are. Look for a full node or a lagging replica.

      - alert: KeyfanJanitorFails
        expr: increase(keyfan_janitor_failures_total[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The janitor on {{ $labels.instance }} keeps leaving work undone"
          description: Unused parts go on taking memory. The proxy's log gives the cause.

      - alert: KeyfanDamagedKeys
        expr: increase(keyfan_damaged_keys_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has found split keys that have lost data"
          description: Its log and its status page name them.

      - alert: KeyfanClientsNearLimit
        expr: keyfan_clients > 0.9 * keyfan_max_clients
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon refuse clients"
          description: Raise max_clients, and the limit on open files if the log says so.
