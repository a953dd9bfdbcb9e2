upstream:
  url: http://prometheus-ap:9090
transmit:
  url: nats://nats:4222
  edge_id: ap
