# Very many small strings: they become fields of hashes of about 100, and lose Redis's cost for each key.
# `keyfan migrate` moves existing keys in.
rules:
  - name: demo-users
    match: "demo:user.*"
    strategy: packed_strings
    expected_keys: 200000000  # required, and recorded: how many keys the rule will match at most
