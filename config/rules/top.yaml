# A leaderboard whose first places everyone reads: those come from a small view in the proxy.
# The values under `top` are the defaults.
rules:
  - name: demo-leaders
    match: "demo:leaders:*"
    strategy: bucketed_zset  # leave this out if the set is not big
    top:
      size: 10     # places at each end, up to 1000; deeper reads go to the full set
      refresh: 1s  # how late another writer may show; a write through this proxy shows at once
