#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

const Family sorted_sets = {
    {
        {14, "ZADD $key [ NX|XX|GT|LT ] [ CH ] { $score $member } [ { $score $member } ]"},
        {3, "ZADD $key { NX|XX|GT|LT|CH|INCR|incr } $score $member [ 1 m1 ]"},
        {2, "ZINCRBY $key $score $member"},
        {1, "ZINCRBY $key NX|ch|1 $member|XX"},
        {3, "ZREM $key { $member }"},
        {5, "ZSCORE|ZRANK|ZREVRANK $key $member"},
        {2, "ZMSCORE $key { $member }"},
        {2, "ZCARD $key"},
        {2, "ZCOUNT $key $low $high"},
        {5, "ZRANGE $key $rank $rank [ REV ] [ WITHSCORES ]"},
        {1, "ZREVRANGE $key $rank $rank [ WITHSCORES ]"},
        {1, "ZRANGE|ZREVRANGE|ZRANGEBYSCORE $key 0 5 { REV|BYSCORE|WITHSCORES|$limit }"},
        {2, "ZRANGEBYSCORE $key $low $high [ WITHSCORES ] [ $limit ]"},
        {2, "ZREVRANGEBYSCORE $key $high $low [ $limit ] [ WITHSCORES ]"},
        {1, "ZRANGE $key $high $low BYSCORE REV [ $limit ] [ WITHSCORES ]"},
        {1, "ZREMRANGEBYRANK $key $rank $rank"},
        {1, "ZREMRANGEBYSCORE $key $low $high"},
        {3, "ZPOPMIN|ZPOPMAX $key [ -1..3|0..3|99 ]"},
        {1, "ZSCAN $key 0 [ MATCH m1* ] [ COUNT 1|100 ]", Check::scan, 2},
        {1, "ZRANDMEMBER $key [ -20..20 ]", Check::pick, 1, {"ZRANGE", "0", "-1"}},
        {1, "ZRANDMEMBER $key -20..20 WITHSCORES", Check::pick, 2, {"ZRANGE", "0", "-1", "WITHSCORES"}},
        {4, "ZUNION|ZINTER $operands [ WITHSCORES ]"},
        {2, "ZUNIONSTORE|ZUNIONSTORE|ZINTERSTORE $key $operands"},
        {2, "ZDIFF $keys [ WITHSCORES ]"},
        {1, "ZDIFFSTORE $key $keys"},
        {1, "ZINTERCARD $keys [ LIMIT -1..3 ]"},
        {1, "ZRANGESTORE $key $key $rank $rank [ REV ]"},
        {1, "ZRANGESTORE $key $key $low $high BYSCORE [ $limit ]"},
    },
    {
        {"$member", {"m0..15", "m0..15", "m0..15", "$empty|0|1|{a}"}},
        {"$score", {"-2..2", "-5..5", "-5..5", "0.5|-0.25|0.1|3.0e3|1e-9|1e300|inf|-inf|+inf|nan|1e999"}},
        {"$rank", {"-8..8", "-20..20", "0|-1", "0|-1|$integer"}},
        {"$low", {"-inf|(-inf", "-5..2", "(-5..2", "$score|("}},
        {"$high", {"+inf|inf|(inf", "-2..5", "(-2..5", "$score"}},
        {"$limit", {"LIMIT -1..4 -2..5"}},
        {"$keys", {"1 $key", "2 $key $key", "2 $key $key", "3 $key $key $key", "0..2 $key"}},
        {"$operands",
         {"$keys [ AGGREGATE SUM|MIN|max ]",
          "2 $key $key WEIGHTS 1..3|inf|0.1|nan 1..3|inf|0.5 [ AGGREGATE SUM|MIN|MAX ]"}},
    },
};

const Family lexical = {
    {
        {8, "ZADD $key { 0 m0..30|m|n|$empty }"},
        {3, "ZLEXCOUNT $key $low $high"},
        {3, "ZRANGEBYLEX $key $low $high [ $limit ]"},
        {3, "ZREVRANGEBYLEX $key $high $low [ $limit ]"},
        {2, "ZRANGE $key $high $low BYLEX REV [ $limit|WITHSCORES ]"},
        {1, "ZRANGESTORE $key $key $low $high BYLEX [ $limit ]"},
        {1, "ZREMRANGEBYLEX $key $low $high"},
    },
    {
        {"$low", {"-", "[m0..20", "(m0..20", "+|(|[m|m"}},
        {"$high", {"+", "[m2..9", "(m2..9", "-|[|(n"}},
        {"$limit", {"LIMIT -1..4 -2..5"}},
    },
};

const Family sorted_pops = {{
    {3, "ZMPOP 1 $key MIN|MAX [ COUNT 0..3 ]"},
    {1, "ZMPOP 2 plain{tag} d:{tag} MIN|MAX [ COUNT 1..3 ]"},
}};

}  // namespace keyfan::test::differential
