#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

// Offsets span a few parts of 64 bytes, so that wide fields and ranges often lie across an edge.
const Family bitmaps = {
    {
        {10, "SETBIT $key $offset 0|1|1"},
        {1, "SETBIT $key $offset 2|-1"},
        {6, "GETBIT $key $offset"},
        {12, "BITFIELD $key { $operation } [ { $operation } ]"},
        {4, "BITFIELD_RO $key { GET $type $position }"},
        {1, "BITFIELD|BITFIELD_RO $key [ $operation ]"},
        {2, "BITCOUNT $key"},
        {4, "BITCOUNT $key $range"},
        {3, "BITPOS $key 0|1 [ $byte ]"},
        {5, "BITPOS $key 0|1 $range"},
        {1, "BITPOS $key 2|-1"},
        {3, "BITOP AND|OR|XOR $key { $key }"},
        {1, "BITOP NOT $key $key"},
        {1, "BITOP NOT|NAND $key $key $key"},
        {4, "GET|STRLEN $key"},
        {2, "SET $key $bytes [ KEEPTTL ]"},
        {1, "SET $key $bytes [ NX|XX ] [ GET ] [ EX $seconds ]"},
        {1, "APPEND|GETSET|SETNX $key $bytes"},
        {2, "SETRANGE $key 0..400 $bytes"},
        {4, "GETRANGE $key $byte $byte"},
    },
    {
        {"$offset", {"0..400", "0..2400", "0..2400", "0..2400", "0..2400", "$rare_offset"}},
        {"$rare_offset", {"0", "0..12000", "-1|4294967296|9223372036854775807"}},
        {"$position", {"0..2400", "0..2400", "300..520", "300..520", "#0..40", "$offset"}},
        {"$type",
         {"i1..64", "u1..63", "i64|u63", "i64|u63", "i32|u32", "u8|i8|u1|i1", "i1..64|u1..63|u64|i0|i65"}},
        {"$operation",
         {"GET $type $position", "SET $type $position $integer", "INCRBY $type $position $integer",
          "OVERFLOW WRAP|SAT|FAIL INCRBY|SET $type $position $integer"}},
        {"$byte", {"0..320", "0..320", "-320..-1", "0|-1", "$integer"}},
        {"$bit", {"0..2600", "0..2600", "-2600..-1", "0|-1", "$integer"}},
        {"$range", {"$byte $byte [ BYTE ]", "$bit $bit BIT"}},
    },
};

}  // namespace keyfan::test::differential
