#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

const Family sorted_sets = {{
    {8, "ZADD $key [ NX|XX|GT|LT ] [ CH ] { -5..5|$float m0..15 }"},
    {2, "ZINCRBY $key $float m0..15"},
    {3, "ZREM $key { m0..15 }"},
    {4, "ZSCORE|ZRANK|ZREVRANK $key m0..15"},
    {2, "ZCARD $key"},
    {2, "ZCOUNT $key -inf|-5..5|(0 +inf|-5..5"},
    {4, "ZRANGE $key -8..8 -8..8 [ REV ] [ WITHSCORES ]"},
    {2, "ZRANGEBYSCORE $key -inf|-5..5 +inf|-5..5 [ WITHSCORES ] [ LIMIT 0..3 -1..5 ]"},
    {2, "ZPOPMIN|ZPOPMAX $key [ 0..3 ]"},
    {1, "ZSCAN $key 0 [ COUNT 1|100 ]", Check::scan, 2},
    {1, "ZRANDMEMBER $key [ -20..20 ]", Check::pick, 1, {"ZRANGE", "0", "-1"}},
}};

}  // namespace keyfan::test::differential
