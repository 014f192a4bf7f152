# A Bloom filter too big or too busy for one node, or one on a cluster with no RedisBloom. It starts small,
# and spreads over the cluster as it grows. `keyfan check` prints what these settings cost.
rules:
  - name: demo-seen
    match: "demo:seen:*"
    strategy: sharded_bloom
    part_size: 512KiB  # the default; the most that one shard takes
    hashes: 13         # the default; a filter that BF.RESERVE did not size gives 0.024% false positives
    # shards: 1024     # such a filter then starts at 512 MiB, for 229 million items, on every node
