#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

const Family hashes = {
    {
        {10, "HSET $key $field $value"},
        {6, "HSET|HMSET $key { $field $value } [ { $field $value } ]"},
        {1, "HSET|HMSET $key f1 $value f2 $value f1 $value"},
        {3, "HSETNX $key $field $value"},
        {10, "HGET|HEXISTS|HSTRLEN $key $field"},
        {4, "HMGET $key { $field } [ { $field } ]"},
        {6, "HDEL $key { $field }"},
        // Every field, so that hashes also come to an end.
        {1, "HDEL $key f0 f1 f2 f3 f4 f5 f6 f7 f8 f9 f10 f11 n0 n1 n2 $empty 0 1 {a} f0"},
        {5, "HINCRBY $key n0..2|$field $integer"},
        {3, "HINCRBYFLOAT $key n0..2|$field $float"},
        {4, "HLEN $key"},
        {3, "HKEYS|HVALS $key", Check::unordered},
        {3, "HGETALL $key", Check::unordered, 2},
        {3, "HSCAN $key 0 [ MATCH f*|f1*|n?|*|none ] [ COUNT 1|3|100 ]", Check::scan, 2},
        {1, "HSCAN $key $bad_scan", Check::scan, 2},
        {3, "HRANDFIELD $key [ $count ]", Check::pick, 1, {"HKEYS"}},
        {3, "HRANDFIELD $key $count WITHVALUES", Check::pick, 2, {"HGETALL"}},
        {1, "HRANDFIELD $key 1 VALUES|WITHVALUES [ x ]", Check::pick, 2, {"HGETALL"}},
    },
    {
        {"$field", {"f0..11", "f0..11", "f0..11", "f0..3", "n0..2", "$empty|0|1|{a}"}},
        {"$count", {"-3..3", "-30..30", "-30..30", "9223372036854775807|-9223372036854775808|x"}},
        {"$bad_scan", {"x|1.5|18446744073709551616", "0 COUNT 0|-1|x", "0 MATCH|COUNT|x", "0 TYPE hash"}},
    },
};

}  // namespace keyfan::test::differential
