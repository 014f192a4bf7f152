#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

const Family strings = {{
    {4, "GET|STRLEN $key"},
    {3, "SET|SETNX|GETSET $key $value"},
    {1, "SETEX $key $seconds|0 $value"},
    {1, "PSETEX $key $millis|-1 $value"},
    {1, "GETDEL $key"},
    {1, "GETEX $key [ PERSIST ]"},
    {1, "GETEX $key EX $seconds"},
    {2, "APPEND $key $value"},
    {2, "SETRANGE $key -1..200 $value"},
    {2, "GETRANGE|SUBSTR $key -220..220 -220..220"},
    {2, "INCR|DECR $key"},
    {2, "INCRBY|DECRBY $key $integer"},
    {1, "INCRBYFLOAT $key $float"},
}};

}  // namespace keyfan::test::differential
