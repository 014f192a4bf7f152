# A bitmap with far-apart or very many bits, such as one bit for each user and day: it is cut into
# byte ranges across the cluster, and a range that was never written takes no memory.
rules:
  - name: demo-active
    match: "demo:active:*"
    strategy: sharded_bitmap
    part_size: 512KiB  # the default; a 512 MiB bitmap lies in about 1,024 parts
