# Lets the test choose the nodes' addresses, so that it can hand each to another node.
services:
  redis-1: {networks: {default: {ipv4_address: "${ADDRESS_1}"}}}
  redis-2: {networks: {default: {ipv4_address: "${ADDRESS_2}"}}}
  redis-3: {networks: {default: {ipv4_address: "${ADDRESS_3}"}}}
  redis-4: {networks: {default: {ipv4_address: "${ADDRESS_4}"}}}
  redis-5: {networks: {default: {ipv4_address: "${ADDRESS_5}"}}}
  redis-6: {networks: {default: {ipv4_address: "${ADDRESS_6}"}}}
networks:
  default:
    ipam: {config: [{subnet: 172.30.63.0/24}]}
