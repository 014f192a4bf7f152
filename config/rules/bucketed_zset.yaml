# A sorted set that grows too big for one node: its members are spread over buckets across the cluster.
# A small one stays an ordinary Redis key. The values below are the defaults.
rules:
  - name: demo-boards
    match: "demo:board:*"
    strategy: bucketed_zset
    split_at: 5000    # split past this many members (0: from the first write)...
    split_size: 1MiB  # ...or past this size
    buckets: auto     # grows with the key; or a fixed number, up to 65536. Ranges, ranks and pops ask every bucket
    evictable: false  # true: split even where Redis may evict a bucket (allkeys-* policies)
