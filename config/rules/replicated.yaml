# A key of any type that is read far more often than it is written: reads are spread over copies
# across the cluster. The values below are the defaults.
rules:
  - name: demo-banner
    match: "demo:banner:*"
    strategy: replicated
    copies: 15
    max_stale: 5s  # how late a write that bypasses keyfan may show; one through keyfan shows at once
