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
    {1, "LINDEX $key -40..40|$integer"},
    {2, "LRANGE $key -40..40|$integer -40..40|$integer"},
    {2, "LPOS $key e0..12 [ RANK -4..4 ] [ COUNT 0..4 ] [ MAXLEN 0..30 ]"},
    {1, "LSET $key -40..40 e0..12"},
    {1, "LREM $key -5..5 e0..12"},
    {1, "LTRIM $key 0..8 -9..-1"},
}};

const Family list_moves = {{
    {4, "LMOVE $key $key LEFT|RIGHT left|right"},
    {2, "RPOPLPUSH $key $key"},
    {1, "LMPOP 1 $key LEFT|RIGHT [ COUNT 0..12 ]"},
    {1, "LMPOP 2 $key $key LEFT|RIGHT [ COUNT 0..12 ]"},
    {1, "LPOP|RPOP $key 0..20"},
}};

}  // namespace keyfan::test::differential
