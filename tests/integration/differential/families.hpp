#pragma once

#include "integration/differential/generator.hpp"

namespace keyfan::test::differential {

/// What works on a key of any type, and a few commands of each type to provoke WRONGTYPE.
extern const Family keyspace;
/// RENAME, RENAMENX and COPY.
extern const Family renames;
extern const Family strings;
extern const Family bitmaps;
extern const Family hashes;
extern const Family sets;
/// Across slots, it needs one of its keys under `bucketed_set`.
extern const Family set_moves;
extern const Family sorted_sets;
/// Ranges by lex, which are defined only while all scores are equal.
extern const Family lexical;
/// ZMPOP, whose keys must share a slot.
extern const Family sorted_pops;
extern const Family lists;
/// For keys that share a slot.
extern const Family list_moves;

/// What came after Redis 7.0. A server that lacks some of it answers with errors, which must agree too.
extern const Family field_ttls;
extern const Family newer_sorted_sets;
extern const Family newer_bitmaps;
/// SET's comparisons, and commands that splitting rules refuse.
extern const Family comparisons;

}  // namespace keyfan::test::differential
