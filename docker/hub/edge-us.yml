upstream:
  url: http://prometheus-us:9090
transmit:
  url: nats://nats:4222
  edge_id: us
