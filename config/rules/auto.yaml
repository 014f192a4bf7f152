# Keys of any type that may grow too big for one node: each is split as its type's own strategy would split it.
# A small one stays an ordinary Redis key. The values below are the defaults.
rules:
  - name: demo-big
    match: "demo:big:*"
    strategy: auto
    split_at: 5000       # split a collection past this many elements...
    split_size: 1MiB     # ...and a collection or a string past this size
    whole_up_to: 256MiB  # the most that is made whole again, for WATCH, GEO or a script
