# A Bloom filter too big or too busy for one node, or one on a cluster with no RedisBloom: BF.ADD and
# BF.EXISTS are each one BITFIELD on one shard. `keyfan check` prints what these settings cost.
rules:
  - name: seen
    match: "seen:*"
    strategy: sharded_bloom
    # The shape of a filter that BF.RESERVE did not size. These defaults take up to 512 MiB for each key,
    # and hold 229 million items with 0.012% false positives.
    shards: 1024
    part_size: 512KiB
    hashes: 13
