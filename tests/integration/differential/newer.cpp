#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

const Family field_ttls = {
    {
        {8, "HSET $key { $field $value }"},
        {3, "HEXPIRE $key $seconds [ $condition ] $fields"},
        {3, "HPEXPIRE $key $millis [ $condition ] $fields"},
        {3, "HEXPIREAT $key $date [ $condition ] $fields"},
        {3, "HPEXPIREAT $key $date_millis [ $condition ] $fields"},
        {2, "HEXPIRE|HPEXPIRE|HEXPIREAT|HPEXPIREAT $key 0|0|-1 [ $condition ] $fields"},
        {1, "HEXPIRE $key $seconds $fields { $condition }"},
        {5, "HTTL|HEXPIRETIME $key $fields", Check::seconds},
        {5, "HPTTL|HPEXPIRETIME $key $fields", Check::millis},
        {3, "HPERSIST $key $fields"},
        {3, "HGETDEL $key $fields"},
        {4, "HGETEX $key [ $expiry|$expiry|PERSIST ] $fields"},
        {1, "HGETEX $key $fields $expiry"},
        {3, "HSETEX $key [ FNX|FXX ] [ $expiry|KEEPTTL ] FIELDS 1 $field $value"},
        {3, "HSETEX $key [ $expiry|KEEPTTL ] FIELDS 3 $field $value $field $value $field $value"},
        {1, "HSETEX|HGETEX|HPERSIST|HGETDEL $key FIELDS|x -1..4 { $field }"},
        // Every field, so that hashes also come to an end.
        {1, "HGETDEL $key $all"},
        {1, "HEXPIREAT $key 1 $all"},
        {1, "HGETEX $key PX|PXAT 0 $all"},
        {2, "HINCRBY|HINCRBYFLOAT $key $field 1"},
        {2, "HGET $key $field"},
        {2, "HGETALL $key", Check::unordered, 2},
        {2, "HSCAN $key 0 [ COUNT 1|100 ] NOVALUES|NOVALUES|NOSCORES [ MATCH f1|* ]", Check::scan},
    },
    {
        {"$field", {"f0..5", "f0..5", "f0..5", "n0|FIELDS"}},
        {"$fields", {"FIELDS 1 $field", "fields 2 $field $field", "FIELDS 4 $field $field $field $field"}},
        {"$all", {"FIELDS 8 f0 f1 f2 f3 f4 f5 n0 FIELDS"}},
        {"$condition", {"NX|XX|GT|LT|nx"}},
        {"$date", {"4102444800..4102444803"}},
        {"$date_millis", {"4102444800000|4102444800499|4102444800500|4102444801000"}},
        {"$expiry", {"EX $seconds", "PX $millis", "EXAT $date", "PXAT $date_millis", "PXAT|EXAT 1"}},
    },
};

const Family newer_sorted_sets = {
    {
        {6, "ZADD $key { -3..3|0.1|1e17|-1e-9|inf|0x10 m0..9 }"},
        {4, "ZRANK|ZREVRANK $key m0..9 WITHSCORE"},
        {2, "ZSCAN $key 0 NOSCORES|NOSCORES|NOVALUES [ COUNT 1|100 ]", Check::scan},
        {3, "ZUNION|ZINTER $operands WITHSCORES"},
        {2, "ZUNIONSTORE|ZINTERSTORE $key $operands"},
    },
    {{"$operands", {"2 $key $key [ WEIGHTS 1..3|0.1 -1..3|inf ] { AGGREGATE COUNT|count|SUM|MAX }"}}},
};

const Family newer_bitmaps = {{
    {4, "SETRANGE $key 0..400 $bytes"},
    {6, "BITOP DIFF|DIFF1|ANDOR|ONE|one $key { $key }"},
    {3, "GET $key"},
    {2, "BITCOUNT $key -320..320"},
}};

const Family comparisons = {{
    {4, "SET $key v0..2|ex [ IFEQ|IFNE v0..2|ex ] [ GET ]"},
    {1, "DELEX $key [ IFEQ|IFNE v0..2 ]"},
    {1, "DELIFEQ $key v0..2"},
    {1, "DIGEST $key"},
    {1, "INCREX $key [ BYINT $integer ]"},
    {1, "SET $key -5..5"},
}};

}  // namespace keyfan::test::differential
