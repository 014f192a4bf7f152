# Strings that are attributes of one object: `user.ann-age` is the field `age` of the real hash `user.ann`.
# Run `keyfan migrate` once, on an empty cluster too: until then every access also looks for a plain key.
rules:
  - name: attrs
    match: "user.*-*"
    strategy: grouped_strings
    separator: "-"  # recorded; a key is cut at its last one
