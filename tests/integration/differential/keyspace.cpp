#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

const Family keyspace = {
    {
        {4, "DEL|UNLINK $key"},
        {1, "DEL|UNLINK { $key }"},
        {5, "EXISTS|TOUCH { $key }"},
        {4, "TYPE $key"},
        {3, "MGET { $key }"},
        {1, "MSET { $key $value }"},
        {2, "GET $key"},
        {2, "SET $key $value [ NX|XX ] [ GET ] [ $expiry ]"},
        {1, "SET $key $value { NX|XX|GET|$expiry }"},

        {3, "EXPIRE $key $seconds [ $condition ]"},
        {3, "PEXPIRE $key $millis [ $condition ]"},
        {3, "EXPIREAT $key $date [ $condition ]"},
        {3, "PEXPIREAT $key $date_millis [ $condition ]"},
        {1, "EXPIRE|PEXPIRE|EXPIREAT|PEXPIREAT $key 0|-1|-100000 [ $condition ]"},
        {1, "EXPIREAT|PEXPIREAT $key 1..1000 [ $condition ]"},
        {1, "EXPIRE|EXPIREAT $key 9223372036854775807|-9223372036854775808|9223372036854776"},
        {1, "PEXPIRE|PEXPIREAT $key 9223372036854775000"},
        {5, "TTL|EXPIRETIME $key", Check::seconds},
        {5, "PTTL|PEXPIRETIME $key", Check::millis},
        {3, "PERSIST $key"},

        {1, "HSET $key f0..3 $value"},
        {1, "RPUSH|SADD $key m0..3"},
        {1, "ZADD $key 1..5 m0..3"},
        {1, "XADD $key 1..99 f $value"},
        {3, "HLEN|LLEN|SCARD|ZCARD|STRLEN|XLEN $key"},
        {1, "LPOP $key"},
        {1, "XRANGE $key - +"},
        {1, "XDEL $key 0..99"},
        {1, "XTRIM $key MAXLEN 0..1"},
    },
    {
        {"$condition", {"NX|XX|GT|LT", "nx|xx|gt|lt", "NX|XX|GT|LT NX|XX|GT|LT"}},
        // Dates are in the year 2100, and few, so that GT and LT meet equal ones.
        {"$date", {"4102444800..4102444803"}},
        {"$date_millis", {"4102444800000|4102444800499|4102444800500|4102444801000"}},
        {"$expiry",
         {"EX $seconds", "PX $millis", "EXAT $date", "PXAT $date_millis", "KEEPTTL", "EX|PX 0|-1"}},
    },
};

const Family renames = {{
    {3, "RENAME $key $key"},
    {2, "RENAMENX $key $key"},
    {2, "COPY $key $key [ DB 0 ]"},
    {5, "COPY $key $key [ db 0 ] REPLACE"},
    {1, "COPY $key $key DB -1|x|99999999999"},
}};

}  // namespace keyfan::test::differential
