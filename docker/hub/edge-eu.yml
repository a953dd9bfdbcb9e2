upstream:
  url: http://prometheus-eu:9090
transmit:
  url: nats://nats:4222
  edge_id: eu
