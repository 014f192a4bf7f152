# Strings that are attributes of one object: `demo:user.ann-age` is the field `age` of the real hash `demo:user.ann`.
# Run `keyfan migrate` once, on an empty cluster too: until then every access also looks for a plain key.
rules:
  - name: demo-attrs
    match: "demo:user.*-*"
    strategy: grouped_strings
    separator: "-"  # recorded; a key is cut at its last one
