# A queue or feed that grows too big for one node: its middle is spread over the cluster in segments, and its
# two ends stay with the key. A small one stays an ordinary Redis key. The values below are the defaults.
rules:
  - name: demo-feeds
    match: "demo:feed:*"
    strategy: segmented_list
    split_at: 5000    # split past this many elements (0: from the first write)...
    split_size: 1MiB  # ...or past this size
    segment: 1000     # elements in a segment, up to 10000; fewer where they come to 256 KiB
    evictable: false  # true: split even where Redis may evict a segment (allkeys-* policies)
