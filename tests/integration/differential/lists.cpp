#include "integration/differential/families.hpp"

namespace keyfan::test::differential {

const Family lists = {{
    {8, "LPUSH|RPUSH $key { e0..9|$value }"},
    {1, "LPUSHX|RPUSHX $key e0..9"},
    {4, "LPOP|RPOP $key [ 0..3 ]"},
    {2, "LLEN $key"},
    {2, "LINDEX $key -10..10"},
    {4, "LRANGE $key -10..10 -10..10"},
    {1, "LPOS $key e0..9 [ RANK -2..2 ] [ COUNT 0..2 ]"},
    {1, "LSET $key -10..10 $value"},
    {1, "LINSERT $key BEFORE|AFTER e0..9 $value"},
    {1, "LREM $key -2..2 e0..9"},
    {1, "LTRIM $key 0..2 -3..-1"},
}};

}  // namespace keyfan::test::differential
