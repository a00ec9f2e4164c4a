skerry:
  listen: ${ADDRESS}:${PORT}
  redis: true
  # Clients give this to the proxy, and the proxy gives it to the servers.
  redis_auth: ${PASSWORD}
  hash: murmur
  distribution: ketama
  # Keys that share the text in braces share a server.
  hash_tag: "{}"
  # Ejecting a server would move its keys, and they would seem lost. Only a cache can afford that.
  auto_eject_hosts: false
  timeout: 5000
  # One connection to each server keeps a client's commands in order.
  server_connections: 1
  # Keys hash to the names, so a server can change its address. Each has a weight of 1.
  servers:
    - ${SERVER_1}:1 one
    - ${SERVER_2}:1 two
    - ${SERVER_3}:1 three
