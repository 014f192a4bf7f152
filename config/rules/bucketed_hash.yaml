# A hash that grows too big for one node: its fields are spread over buckets across the cluster.
# A small one stays an ordinary Redis key. The values below are the defaults.
rules:
  - name: demo-carts
    match: "demo:cart:*"
    strategy: bucketed_hash
    split_at: 5000    # split past this many fields (0: from the first write)...
    split_size: 1MiB  # ...or past this size
    buckets: auto     # grows with the hash; or a fixed number, up to 65536
    evictable: false  # true: split even where Redis may evict a bucket (allkeys-* policies)
