#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

const Family sets = {
    {
        {12, "SADD $key { $member }"},
        {5, "SREM $key { $member }"},
        // Every member, so that sets also come to an end.
        {1, "SREM $key m0 m1 m2 m3 m4 m5 m6 m7 m8 m9 m10 m11 $empty 0 1 2 3 m0"},
        {4, "SISMEMBER $key $member"},
        {3, "SMISMEMBER $key { $member }"},
        {2, "SCARD $key"},
        {3, "SMEMBERS $key", Check::unordered},
        {2, "SSCAN $key 0 [ MATCH m1* ] [ COUNT 1|100 ]", Check::scan},
        {3, "SRANDMEMBER $key [ -20..20|-9223372036854775808|x ]", Check::pick, 1, {"SMEMBERS"}},
        {5, "SUNION|SINTER|SDIFF { $key }", Check::unordered},
        {4, "SUNIONSTORE|SUNIONSTORE|SINTERSTORE|SDIFFSTORE $key { $key }"},
        {3, "SINTERCARD 2 $key $key [ LIMIT 0..3|-1|x ]"},
        {1, "SINTERCARD 0..3 $key [ $key ]"},
    },
    {{"$member", {"m0..11", "m0..11", "m0..11", "0..3", "$empty"}}},
};

const Family set_moves = {{{1, "SMOVE d:1|d:{tag} $key m0..11"}}};

}  // namespace keyfan::test::differential
