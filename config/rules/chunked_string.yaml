# A string of megabytes, such as a rendered page or a serialised object: it is cut into chunks across
# the cluster, so that no node stalls on it and a range reads only its own chunks.
rules:
  - name: demo-pages
    match: "demo:page:*"
    strategy: chunked_string
    part_size: 64KiB  # the default; a longer string is split
