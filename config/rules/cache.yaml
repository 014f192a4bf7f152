# Keys that are read far more often than they are written: the proxy answers reads from memory.
# `cache` goes with any strategy or none. The value below is the default.
rules:
  - name: demo-flags
    match: "demo:flags:*"
    cache:
      ttl: 1s  # the longest that a reply is kept; writes show sooner, through this proxy at once
